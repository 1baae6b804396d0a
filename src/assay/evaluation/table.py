"""A comparison's figures as rows of text, for the terminal and for the report alike."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from assay.core.describe import one_line
from assay.evaluation.breakdown_tables import class_tables, group_tables, points
from assay.evaluation.costs import UNITS, times, usd_an_answer
from assay.evaluation.figures import ArmResult, Change, ComparisonFigures, PairResult
from assay.evaluation.gate import gate_sentence
from assay.evaluation.preferences import shows_scores
from assay.reporting.table import Table, laid_out, money

EXAMPLES = 5


def tables(found: ComparisonFigures, whole: bool = False) -> list[Table]:
    """If `whole`, they have every label of every arm."""
    faults = ["wrong", "errors", "cut off", "no final answer", "grader failed", "cut-off replies"]
    faults += ["undecided"] * any(each.undecided for each in found.arms)
    paths = list(dict.fromkeys(path for each in found.arms for path in each.fields))
    listed = [
        arms_table(found),
        *pair_tables(found),
        *class_tables(found, whole),
        Table(
            "Fields right, with a missing record counted as wrong",
            ["field", *(each.name for each in found.arms)],
            [
                [one_line(path), *(_share(each.fields.get(path)) for each in found.arms)]
                for path in paths
            ],
        ),
        *group_tables(found),
        Table(
            "Answers fixed and broken",
            ["arm", "first to final", "by round"],
            [_changes(each, each.overall) for each in found.arms if each.overall],
        ),
        Table(
            "Wrong answers, and what else went wrong",
            ["arm", *faults],
            [[each.name, *map(str, _faults(each)[: len(faults)])] for each in found.arms]
            if any(any(_faults(each)[1:]) for each in found.arms)
            else [],
        ),
        Table(
            "Some answers that could not be read or decided",
            ["id", "arm", "gold", "answer"],
            list(islice(_examples(found), EXAMPLES)),
        ),
    ]
    return [each for each in listed if each.rows]


def arms_table(found: ComparisonFigures) -> Table:
    table = Table(
        "Scores, and the cost of one answer",
        ["arm", "n", "score", "95% interval", "calls", "tokens", "money", "seconds"],
        [_arm(each, found.arms) for each in found.arms],
    )
    if shows_scores(found):
        return table
    return replace(table.without("score", "95% interval"), title="The cost of one answer")


def pair_tables(found: ComparisonFigures) -> list[Table]:
    judged = found.grader == "judge"
    measure = "wins less losses, in points" if judged else "in points"
    own = Table(
        f"Differences, {measure}; the intervals hold together at 95%",
        ["pair", "difference", "interval", "verdict", "W-L-T", "NET", UNITS[found.cost_unit]]
        + ["flips", "failed", "length"] * judged,
        [_pair(each, judged) for each in found.comparisons if not each.earlier],
    )
    withheld = () if shows_scores(found) else ("NET", "before", "now")
    both = own, *_against_baseline(found, measure, judged)
    return [each.without(*withheld) for each in both if each.rows]


def as_text(found: ComparisonFigures) -> str:
    """The last line is the advice, or what the gate decided if there is one."""
    blocks = list(map(laid_out, tables(found)))
    notes = "\n".join(f"Note: {each}" for each in found.warnings)
    last = gate_sentence(found.gate) if found.gate else ""
    advice = "" if found.advice in last else found.advice
    return "\n\n".join(filter(None, [*blocks, notes, advice, last]))


def _against_baseline(found: ComparisonFigures, measure: str, judged: bool) -> Iterator[Table]:
    if found.baseline is None:
        return
    rows = []
    pairs = (each for each in found.comparisons if each.earlier)
    for scores, pair in zip(found.baseline.arms, pairs, strict=True):
        name, difference, bounds, verdict, counts, _, *rest = _pair(pair, judged)
        both = f"{scores.baseline_score:.1%}", f"{scores.score:.1%}"
        rows.append([name, f"{pair.n:,}", *both, difference, bounds, verdict, counts, *rest])
    yield Table(
        f"Against {one_line(found.baseline.source)}, {measure}; the intervals hold together at 95%",
        ["pair", "n", "before", "now", "difference", "interval", "verdict", "W-L-T"]
        + [UNITS[found.cost_unit]]
        + ["flips", "failed", "length"] * judged,
        rows,
    )


def _arm(arm: ArmResult, arms: list[ArmResult]) -> list[str]:
    usage, (low, high) = arm.usage, arm.interval
    return [
        arm.name,
        f"{arm.n:,}",
        f"{arm.score:.1%}" if arm.n else "none",
        f"{100 * low:.1f} to {100 * high:.1f}",
        f"{usage.calls / arm.answers:.1f}",
        f"{(usage.input_tokens + usage.output_tokens) / arm.answers:,.0f}",
        money(usd_an_answer(arm), map(usd_an_answer, arms)),
        f"{arm.latency:.1f}",
    ]


def _pair(pair: PairResult, judged: bool) -> list[str]:
    needs = f" (needs {pair.questions_needed:,})" if pair.questions_needed else ""
    return [
        f"{pair.arm} vs {pair.baseline}"
        + " (matched)" * (pair.matched and not pair.baseline.endswith("(matched)")),
        f"{100 * pair.difference:+.1f}",
        points(pair.interval),
        pair.verdict + needs + " (answers in doubt)" * pair.in_doubt,
        f"{pair.wins}-{pair.losses}-{pair.ties}",
        f"{pair.net:+.2f}",
        _times(pair.cost_ratio),
    ] + [str(pair.flips), str(pair.judge_failures), _times(pair.length_ratio)] * judged


def _times(ratio: float | None) -> str:
    return "unknown" if ratio is None else f"{times(ratio, 2)}x"


def _changes(arm: ArmResult, overall: Change) -> list[str]:
    rounds = (f"{n}: +{each.fixed} -{each.broken} of {each.n}" for n, each in arm.rounds.items())
    return [arm.name, f"+{overall.fixed} -{overall.broken}", ", ".join(rounds)]


def _faults(arm: ArmResult) -> list[int]:
    missing = [arm.errors, arm.cut_off, arm.unread]
    return [arm.wrong, *missing, arm.judge_failures, arm.cut_off_replies, arm.undecided]


def _share(value: float | None) -> str:
    return "none" if value is None else f"{value:.1%}"


def _examples(found: ComparisonFigures) -> Iterator[list[str]]:
    """One for each question. A reply with no short answer is shown by its end."""
    for asked in found.questions:
        for each in [it for it in asked.answers if it.undecided and it.answer][:1]:
            said = " ".join((each.short_answer or each.answer).split())
            said = each.note if each.fields else said if len(said) < 60 else f"...{said[-57:]}"
            texts = [str(asked.id), each.arm, asked.gold or "", said]
            yield [one_line(text, 60) for text in texts]
