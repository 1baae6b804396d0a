"""Whether a cheap model is worth asking about every row, from a few of its surest answers.

This decides only what a matched batch costs. Its promise does not rest on it.
"""

from assay.tuning.goal import chance_of_at_most

MOST_CHECKS = 24
_HOPELESS = 0.65  # past this share of disagreements, a cheap answer is not worth having
_GO_ON, _GIVE_UP, _AT_THE_END = 0.75, 0.02, 0.2  # chances that it is worth asking


def rows_to_try(rows: int) -> int:
    return min(max(rows // 10, 20), 200, rows)


def surest_share(cost_ratio: float) -> float:
    """The cheap model must answer at least this share of the rows, to pay for itself."""
    return min(max(cost_ratio, 0.25), 1)


def is_worth_asking(
    differing: int, checked: int, left: int, allowed: float, cost_ratio: float
) -> bool | None:
    """Of `checked` rows in its `surest_share`, so many differed. None: check those that are `left`.

    `cost_ratio` is its cost over the dear model's, and `allowed` the share of rows that may differ.
    """
    if cost_ratio >= 1:
        return False
    break_even = min(allowed / max(cost_ratio, 1e-9), _HOPELESS)
    # That the rate of disagreement is below it, from a uniform prior.
    chance = 1 - chance_of_at_most(differing, checked + 1, break_even)
    if not left:
        return chance > _AT_THE_END
    return True if chance > _GO_ON else False if chance < _GIVE_UP else None
