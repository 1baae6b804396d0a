"""One sentence on what to use, and the reasons to doubt it. It claims only what a verdict shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from assay.core.describe import count, one_line
from assay.core.usage import Unit
from assay.evaluation.costs import (
    UNITS,
    cheapest_of,
    has_a_cost,
    is_matched_in_cost,
    times,
    why_cheapest,
)
from assay.evaluation.figures import ArmResult, PairResult
from assay.evaluation.paired import MOST_FLIPS

_OPPOSITE = {"better": "worse", "worse": "better"}


def mostly_failed(arm: ArmResult) -> bool:
    return 2 * arm.errors > arm.answers


def advise(arms: Sequence[ArmResult], pairs: Sequence[PairResult], unit: Unit, judged: bool) -> str:
    """Of the arms that nothing beats: the best that beats something, or else the cheapest."""
    for each in filter(mostly_failed, arms):
        lost = f"{each.errors:,} of its {each.answers:,} answers"
        return f"Fix the errors in {each.name} first: they took {lost}."
    if not pairs:
        return f"Add another strategy to set against {arms[0].name}."
    if not any(each.n for each in pairs):
        return "Fix the grader first: it failed on every pair of answers."
    judged_pairs = sum(each.answers - each.judge_failures for each in pairs)
    flips = sum(each.flips for each in pairs)
    if 2 * flips > judged_pairs and all(each.verdict == "undecided" for each in pairs):
        erratic = f"{flips:,} of {judged_pairs:,} pairs of answers"
        return f"Choose another judge first: this one changed its mind with the order on {erratic}."
    if doubted := [each for each in pairs if each.in_doubt]:
        return _decide_first(arms, {name for it in doubted for name in (it.arm, it.baseline)})
    measure = "points of wins less losses" if judged else "points"
    views = [*pairs, *map(_reversed, pairs)]
    beaten = {each.arm for each in views if each.verdict == "worse"}
    standing = [each for each in arms if each.name not in beaten] or list(arms)
    wins = {each.arm: each for each in reversed(views) if each.verdict == "better"}
    cheapest = cheapest_of(standing, unit)
    best = max(standing, key=lambda each: (each.name in wins, each.score, -each.cost))
    rivals_in_doubt = [
        each for each in standing if each.name in wins and each.score < best.score < each.best_case
    ]
    if rivals_in_doubt:
        return _decide_first(arms, {each.name for each in rivals_in_doubt})
    if best.name in wins and best is not cheapest:
        between = [
            each for each in views if (each.arm, each.baseline) == (best.name, cheapest.name)
        ]
        if cheapest.name in wins or any(each.verdict == "equivalent" for each in between):
            best = cheapest
    if best.name in wins:
        return _winner(best, wins[best.name], views, UNITS[unit], measure)

    why = why_cheapest(standing, unit) + " among the unbeaten" * (len(standing) < len(arms))
    rivals = [each for each in views if each.baseline == cheapest.name and each.arm not in beaten]
    if not (undecided := [each for each in rivals if each.verdict == "undecided"]):
        return f"Use {cheapest.name}: {why}, and no arm set against it does better."
    closest = max(undecided, key=lambda each: each.difference)
    needed = closest.questions_needed
    more = f"about {_rounded(needed):,} questions would" if needed else "only many more could"
    return (
        f"Use {cheapest.name} for now: {why} and nothing is shown to beat it; "
        f"{closest.arm} differs by {_points(closest, '+', measure)}, and {more} decide that."
    )


def _decide_first(arms: Sequence[ArmResult], names: set[str]) -> str:
    doubted = [each for each in arms if each.name in names and each.best_case > each.score]
    listed = ", ".join(each.name for each in doubted)
    if all(each.errors and not (each.undecided or each.unread) for each in doubted):
        return f"No advice yet: errors in {listed} could change it. Run it again, to retry them."
    return (
        f"No advice yet: the answers of {listed} that could not be read or decided could change "
        "it. Have a judge decide them (--judge MODEL), or add those that are right to the gold "
        "answers."
    )


def _winner(
    best: ArmResult, win: PairResult, views: list[PairResult], unit: str, measure: str
) -> str:
    ratio = win.cost_ratio
    price = f" for {times(ratio, 1)} times the {unit}" if ratio else ""
    matched = next((each for each in views if each.arm == best.name and each.matched), None)
    rest = ""
    if matched and matched is not win and best.role != "matched":
        rest = {
            "better": ", and it beats plain sampling",
            "equivalent": ", though plain sampling does as well",
        }.get(matched.verdict, ", though it is not shown to beat plain sampling")
        same = " at the same cost" if unit == "cost" else f" with about as many {unit}"
        rest += same if is_matched_in_cost(matched) else " (the costs could not be matched)"
    return f"Use {best.name}: it beats {win.baseline} by {_points(win, '', measure)}{price}{rest}."


def _points(pair: PairResult, sign: str, measure: str) -> str:
    low, high = (100 * each for each in pair.interval)
    return f"{100 * pair.difference:{sign}.1f} {measure} ({low:{sign}.1f} to {high:{sign}.1f})"


def _rounded(number: int) -> int:
    """Up, to two figures."""
    step: int = 10 ** max(len(str(number)) - 2, 0)
    return -(-number // step) * step


def _reversed(pair: PairResult) -> PairResult:
    return replace(
        pair,
        arm=pair.baseline,
        baseline=pair.arm,
        matched=False,
        difference=0 - pair.difference,
        interval=(0 - pair.interval[1], 0 - pair.interval[0]),
        verdict=_OPPOSITE.get(pair.verdict, pair.verdict),  # type: ignore[arg-type]
        cost_ratio=pair.cost_ratio and 1 / pair.cost_ratio,
    )


def doubts(arms: Sequence[ArmResult], pairs: Sequence[PairResult], judged: bool) -> Iterator[str]:
    def named(field: str) -> str:
        counts = ((each.name, getattr(each, field)) for each in arms)
        return ", ".join(f"{name} ({number:,})" for name, number in counts if number)

    for field, text in {
        "errors": "Errors left no answer, which scores 0, in {}.",
        "cut_off": "Cut-off replies left no answer, which scores 0, in {}. Raise --max-tokens.",
        "unread": "Replies with no final answer score 0, in {}. The report shows them.",
        "undecided": "What differs from the gold, but may mean the same, scores 0 in {}. "
        "The intervals allow for either. A judge (--judge) can decide them.",
        "judge_failures": "The grader failed on answers of {}. They are left out of the scores.",
    }.items():
        if listed := named(field):
            yield text.format(listed)
    for each in (each for each in arms if each.abstained):
        given = each.answers - each.abstained - each.errors - each.cut_off
        scored = f"which scores 0; {each.right_guesses:,} of those guesses were right"
        if each.rightly_abstained:
            scored = f"{each.rightly_abstained:,} of them where there is no answer, which is right"
        in_doubt = f", and {each.undecided:,} more may be" if each.undecided else ""
        yield (
            f"{each.name} abstained {each.abstained:,} times, {scored}. Of its {given:,} answers, "
            f"{each.wrong + each.unread:,} were wrong{in_doubt}."
        )
    lagging = [(it.name, it.classes.majority) for it in arms if it.classes]
    if lagging := [(name, majority) for name, majority in lagging if not majority.beaten]:
        label, share = one_line(lagging[0][1].label, 60), lagging[0][1].accuracy
        yield (
            f"Not shown to beat the majority label: {', '.join(name for name, _ in lagging)}. "
            f'Always answering "{label}" scores {share:.1%}.'
        )
    if unmetered := [each.name for each in arms if not has_a_cost(each) and not each.errors]:
        yield f"No model call went through Assay in {', '.join(unmetered)}, so its cost is unknown."
    erratic = [p for p in pairs if p.flips > MOST_FLIPS * (p.answers - p.judge_failures)]
    if listed := ", ".join(f"{p.arm} against {p.baseline} ({p.flips:,})" for p in erratic):
        yield f"The judge often changed its mind with the order, on {listed}."
    for pair in pairs:
        title = f"{pair.arm} against {pair.baseline}"
        if pair.matched and pair.cost_ratio and not is_matched_in_cost(pair):
            yield f"The costs of {title} could not be matched: {times(pair.cost_ratio, 1)} to 1."
        if judged and pair.judge_failures:
            failed = count(pair.judge_failures, "pair")
            yield f"The judge failed on {failed} of {title}. Such pairs are left out."
        longer = pair.length_ratio or 1
        if judged and max(longer, 1 / longer) > 1.5 and (longer - 1) * pair.difference > 0:
            yield f"The judge prefers the longer side of {title} (lengths {longer:.1f} to 1)."
