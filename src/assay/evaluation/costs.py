"""What can be said of the arms' costs. Money is claimed only where every price is known."""

from collections.abc import Iterator, Sequence

from assay.core.describe import decimal
from assay.core.usage import Unit
from assay.evaluation.figures import ArmResult, PairResult

UNITS = {"usd": "cost", "tokens": "tokens", "calls": "calls"}
_LEAST = {"tokens": "it uses the fewest tokens", "calls": "it makes the fewest calls"}


def has_a_cost(arm: ArmResult) -> bool:
    """A user's function that made no call here may have made some elsewhere."""
    return bool(arm.usage.calls) or (arm.needs_no_call and not arm.errors)


def usd_an_answer(arm: ArmResult) -> float | None:
    usd = arm.usage.cost_usd
    return usd / arm.answers if usd is not None and has_a_cost(arm) else None


def cheapest_of(arms: Sequence[ArmResult], unit: Unit) -> ArmResult:
    """A free model makes the unit tokens, but still costs less than one that is paid for."""
    by_money = unit != "usd" and _is_priced(arms)

    def rank(arm: ArmResult) -> tuple[bool, float, float, float]:
        usd = (arm.usage.cost_usd or 0) / max(arm.answers - arm.errors, 1) if by_money else 0
        return not has_a_cost(arm), usd, arm.cost, -arm.score

    return min(arms, key=rank)


def why_cheapest(arms: Sequence[ArmResult], unit: Unit) -> str:
    """What the figures show of the `cheapest_of` these arms."""
    if not all(map(has_a_cost, arms)):
        return "no arm is known to cost less"
    is_paid = _is_priced(arms) and any(each.usage.cost_usd for each in arms)
    return "it costs least" if unit == "usd" or is_paid else _LEAST[unit]


def is_matched_in_cost(pair: PairResult) -> bool:
    return pair.cost_ratio is not None and 2 / 3 <= pair.cost_ratio <= 3 / 2


def times(ratio: float, places: int) -> str:
    """A small ratio is never shown as 0."""
    return decimal(ratio, 1, places)


def unknown_prices(arms: Sequence[ArmResult]) -> Iterator[str]:
    """Tokens stand for money only among arms with the same models."""
    unpriced = [each.name for each in arms if each.usage.cost_usd is None]
    if unpriced and len({frozenset(each.models) for each in arms}) > 1:
        yield (
            f"The cost in money of {', '.join(unpriced)} is unknown. The models differ, so fewer "
            "tokens or calls may still cost more. See [prices]."
        )


def _is_priced(arms: Sequence[ArmResult]) -> bool:
    return all(each.usage.cost_usd is not None for each in arms)
