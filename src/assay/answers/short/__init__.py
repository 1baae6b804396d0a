"""Short answers in plain text: a number, a formula, a choice, a date, a few words or code.

`reader` is the way in, and `grading` has the graders that are built on it.

- Finding the answer: `replies` takes what `markers` finds, or else what `prose` makes of the
  sentences that `layout` gives. `statements` reads one of them: `clauses` finds its main clause,
  `sentences`, `counts` and `echoes` pick the value out of that, and `doubts` weighs what follows.
- Parsing it into one of the `values`: `parsing`, with `quantities`, `numerals`, `units`, `dates`,
  `formulas`, `words` and `options`.
- Comparing two values: `comparing`, with `measures` for numbers, `intervals` for sets of them,
  `names` for free text and `maths` for algebra. `gold` adds what only a right answer can show.
- Used throughout: `question`, `cues`, `markup` and `patterns`.
"""

from assay.answers.short.markers import stated_answer
from assay.answers.short.reader import ShortAnswer, sort_of

__all__ = ["ShortAnswer", "sort_of", "stated_answer"]
