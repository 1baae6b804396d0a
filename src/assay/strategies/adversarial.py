"""`adversarial`: `reflection`, with a complete rival answer from another model.

Adds: what `reflection` does, and the best case for the route that it neglected.
Costs: one call more than `reflection`, so 11.
"""

from functools import partial

from assay.strategies.reflection import reflection

adversarial = partial(reflection, rival=True)
