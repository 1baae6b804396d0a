"""Which revision of the built-in strategies answers.

A run that is resumed, and a policy with its promise, must ask as they did when they began. So each
records the revision, and a strategy that has changed keeps its earlier way for them.

1. Releases up to 0.5.
2. `repair` keeps its feedback through a fresh start, the panel weighs evidence, `auto` has
   choices for an embedded model, a decision in Chinese has Chinese headings, and memory is searched
   by a row's own text. A tuning asks for log-probabilities, and draws only the samples it needs.
"""

REVISION = 2
REVISION_KEY = "assay.revision"  # in a run's meta
