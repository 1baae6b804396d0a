"""The answers that a strategy went through, so that fixed and broken ones can be counted."""

from assay.core.task import Attempt, Outcome

_ROUND = ("answer", "revise", "restart", "thesis", "synthesis")
_ENSEMBLE = ("new", "refine")
_INDEPENDENT = ("sample", "gather")


def rounds_of(outcome: Outcome) -> list[Attempt]:
    """What was proposed in each round, whether or not it came to stand.

    Independent samples are one round, for which the first of them stands.
    """
    made = [each for each in outcome.history if not each.error]
    first = [each for each in made if each.action in _INDEPENDENT][:1]
    return [each for each in made if _is_a_round(each, outcome)] or first


def _is_a_round(attempt: Attempt, outcome: Outcome) -> bool:
    # The tree refines too, but its thoughts are no answers.
    return attempt.action in _ROUND or (
        attempt.action in _ENSEMBLE and "parents" in outcome.details
    )
