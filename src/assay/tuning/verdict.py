"""The promise in a sentence, or why there is none and what would help."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np

from assay.core.describe import decimal
from assay.tuning.candidates import Stages
from assay.tuning.evidence import Measured
from assay.tuning.figures import CostUnit
from assay.tuning.frontier import FrontierPoint
from assay.tuning.goal import Goal
from assay.tuning.learned import LEAST_TO_TRAIN
from assay.tuning.lineup import COVERAGE_A_DOUBLING
from assay.tuning.pool import NO_VOTE, Pool
from assay.tuning.search import Test

NOTHING = "Nothing is promised"
LITTLE_HELP = 0.4  # the share of a cheap stage's answers that differ from the matched model's
_POWER = 0.8
_IDS_SHOWN = 5


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def promised(
    goal: Goal, accuracy: float | None, measured: Measured, by_field: bool, stages: Stages
) -> str:
    wrong, right = (
        ("their fields", "the fields of such records") if by_field else ("those", "such questions")
    )
    level = f"with {percent(goal.confidence_level)} confidence"
    cost = f"{_about(measured)} each"
    if not any(each.models for each in stages):
        cost = "no model is called"
    if goal.min_agreement:
        return (
            f"Agrees with {goal.match} on at least {percent(goal.min_agreement)} of such "
            f"questions, {level}; asks it about {measured.by_stage[-1]:.0%} of them; {cost}."
        )
    if goal.max_error:
        return (
            f"Answers about {measured.coverage:.0%} of such questions; at most "
            f"{percent(goal.max_error)} of {wrong} wrong, {level}; {cost}."
        )
    return (
        f"Gets about {measured.accuracy:.0%} of {right} right; at least "
        f"{percent(accuracy or 0)}, {level}; {cost}."
    )


def asked_for(goal: Goal, by_field: bool) -> str:
    if goal.min_agreement:
        wanted = f"the lowest cost at which {percent(goal.min_agreement)} agree with {goal.match}"
    elif goal.max_error:
        part = "their fields" if by_field else "them"
        wanted = f"the most answers, with at most {percent(goal.max_error)} of {part} wrong"
    elif goal.min_accuracy:
        unit = "fields" if by_field else "answers"
        wanted = f"the lowest cost at which {percent(goal.min_accuracy)} of the {unit} are right"
    else:
        wanted = "the best accuracy"
    costs = [f"{goal.mean_tokens:,g} tokens"] if goal.mean_tokens else []
    costs += [f"${np.format_float_positional(goal.mean_usd, trim='-')}"] if goal.mean_usd else []
    within = f", for a mean of at most {' and '.join(costs)} a question" * bool(costs)
    return f"Asked for: {wanted}{within}, with {percent(goal.confidence_level)} confidence."


def choice(goal: Goal, points: Sequence[FrontierPoint], by_user: bool, unit: CostUnit) -> str:
    """Why that policy was taken, and how to take another. It speaks of money only with prices."""
    cost, less, least = "cost", "costs less", "it is the cheapest that is certified"
    if unit != "usd":
        cost, less = unit, f"uses fewer {unit}"
        least = f"of those that are certified, it uses the fewest {unit}"
    (taken,) = (each.number for each in points if each.status == "taken")
    if not goal.allowed:
        return "It did best within that cost, on the questions that chose. For another, change it."
    if sum(each.number is not None for each in points) == 1:
        return f"Policy {taken} was taken: no other that is certified does better or {less}."
    why = least
    if goal.max_error:
        why = (
            f"of those that are certified, it answers the most for its {cost}, where a doubling "
            f"has to answer {percent(COVERAGE_A_DOUBLING)} more of the questions"
        )
    return (
        f"Policy {taken} was taken{', as you asked' if by_user else f': {why}'}. The promise holds "
        "for any that is certified. To take another, run this again with --take NUMBER (in Python, "
        "take= with resume_run_id). That makes no call."
    )


def signals(pool: Pool) -> str:
    if not (without := [each for each in pool.models if each not in pool.rated]):
        return ""
    its = "its" if len(without) == 1 else "their"
    instead = f"only the agreement of {its} samples tells which are unsure"
    if pool.samples == 1:
        instead = f"one sample cannot tell which of {its} answers are unsure"
        instead += ". Draw more with --samples" * (not pool.rated)
    return f"No log-probabilities of the answers came from {', '.join(without)}, so {instead}."


def of_no_help(goal: Goal, stages: Stages, measured: Measured, pool: Pool) -> Iterator[str]:
    """A saving that comes from the allowance alone says nothing for the cheap stages."""
    if not goal.allowed or not goal.match:
        return
    cheap = " or ".join([*["the classifier"] * bool(pool.classifier), *pool.models])
    if len(stages) == 1:
        yield f"At this agreement, {cheap} is no help, so the policy asks only {goal.match}."
    elif (
        measured.wrong > LITTLE_HELP * (spared := sum(measured.by_stage[:-1])) * measured.questions
    ):
        yield (
            f"Here {cheap} is little or no help: it answers {spared:.0%} of the questions only "
            f"because {percent(goal.allowed)} may differ, and many of its answers do."
        )


def too_few(goal: Goal, questions: int, stopped: bool, learns: bool = False) -> str:
    had = f"it stopped with {questions:,} done" if stopped else f"there are {questions:,}"
    more = "Go on with a larger budget" if stopped else "Give more" if goal.match else "Label more"
    looser = ", or loosen the limit" if goal.allowed else ""
    perfect = "full agreement" if goal.match else "no wrong answer"
    return (
        f"{NOTHING}: too few questions. Even with {perfect} it takes "
        f"{least_questions(goal, learns):,} different ones, and {had}. {more}{looser}."
    )


def least_questions(goal: Goal, learns: bool) -> int:
    return goal.least_to_certify + LEAST_TO_TRAIN if learns else goal.least_questions


def still_labelling(goal: Goal) -> str:
    return (
        f"{NOTHING}: it stopped while {goal.match} was labelling the training rows. Go on with a "
        "larger budget. Its answers so far are kept."
    )


def too_many_lost(share: float) -> str:
    return f"{NOTHING}: errors took {share:.0%} of the samples. Run it again, to draw those."


def too_dear(goal: Goal, baselines: Sequence[Measured]) -> str:
    """With the figures of the one stage that is least far over the limits."""

    def excess(stage: Measured) -> float:
        limits = (stage.tokens, goal.mean_tokens), (stage.usd or 0, goal.mean_usd)
        return max((spent / limit for spent, limit in limits if limit), default=stage.tokens)

    nearest = min(baselines, key=excess)
    return (
        f"{NOTHING}: no policy is safely within that cost. The nearest, {nearest.name}, takes "
        f"{_about(nearest)}. Allow more, or add a cheaper model."
    )


def _about(measured: Measured) -> str:
    usd = ""
    if measured.usd:
        usd = f" and ${decimal(float(f'{measured.usd:.2g}'), 2, 2)}"
    return f"about {_roughly(measured.tokens)} tokens{usd}"


def failed(goal: Goal, test: Test, pool: Pool, ids: Sequence[object], questions: int) -> str:
    """`ids` are those of the pool's questions. Others of the `questions` trained a classifier."""
    if goal.match:
        return (
            f"{NOTHING}: the likeliest policy within that cost differed from {goal.match} on "
            f"{test.failed:,} of {test.tried:,} test questions. Allow a higher cost."
        )
    if pool.models and not pool.classifier and not (pool.groups != NO_VOTE).any():
        return f"{NOTHING}: no reply had an answer that could be read, or that passed the check."
    drawn = pool.drawn is None or (pool.drawn[:, : len(pool.models)] == pool.samples).all(1)
    groups, right = (it.reshape(len(pool), it[0].size) for it in (pool.groups, pool.right))
    agreed = drawn & (groups == groups[:, :1]).all(1) & (groups != NO_VOTE).any(1)
    misled = np.flatnonzero(agreed & (right == 0).all(1))
    rate = test.failed / test.tried if test.tried else 1
    found = f"the likeliest policy got {test.failed:,} of {test.tried:,} test questions wrong"
    found = found if test.tried else "the samples hardly ever agree"
    bound = goal.bound(test.failed, test.tried)
    asked = (
        f"an error of {percent(bound)}"
        if goal.max_error
        else f"an accuracy of {percent(1 - bound)}"
    )
    looser = f" These results would support {asked}." if (goal.allowed or 0) < bound < 0.5 else ""
    if goal.allowed and rate < goal.allowed:
        needed = _roughly(_questions_needed(goal, rate, test.tried, questions))
        return (
            f"{NOTHING}: too few questions. T{found[1:]}, which could be luck. At that rate, about "
            f"{needed} labelled questions would settle it.{looser}"
        )
    if len(misled) > max((goal.allowed or 0.5) * agreed.sum(), 1) and groups.shape[1] > 1:
        who = "the models are" if len(pool.models) > 1 else "the model is"
        shown = ", ".join(str(ids[at])[:40] for at in misled[:_IDS_SHOWN])
        return (
            f"{NOTHING}: {who} confidently wrong. Where all {groups.shape[1]} samples agree, "
            f"{len(misled):,} of {agreed.sum():,} answers are wrong (ids {shown}), so abstaining "
            f"cannot help. Check those labels, or add a different model, a check or tools.{looser}"
        )
    cure = "A stronger or a different model would help, or a check."
    cure = "More labelled rows would help, or a model to ask." if not pool.models else cure
    return f"{NOTHING}: {found}, which is too many. {cure}{looser}"


def _questions_needed(goal: Goal, rate: float, tried: int, questions: int) -> float:
    """For the test to pass with the chance `_POWER`, by the arcsine approximation."""
    assert goal.allowed
    deviations = sum(map(NormalDist().inv_cdf, (goal.confidence_level, _POWER)))
    gap = 2 * (math.asin(math.sqrt(goal.allowed)) - math.asin(math.sqrt(rate)))
    needed = max((deviations / gap) ** 2, 1.2 * goal.least_to_certify, 1.2 * tried)
    return questions * needed / tried


def _roughly(value: float) -> str:
    """To two figures."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else np.format_float_positional(rounded, trim="-")
