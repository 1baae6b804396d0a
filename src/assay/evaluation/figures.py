"""What a comparison found. Later releases may add fields."""

from dataclasses import dataclass, field

from assay.core.usage import Unit, Usage
from assay.evaluation.arms import Role
from assay.evaluation.statistics import Decision, Interval


@dataclass(frozen=True)
class Change:
    """Of `n` answers, how many scored higher than before, and how many lower."""

    n: int
    fixed: int
    broken: int


@dataclass(frozen=True, kw_only=True)
class ArmResult:
    """One arm's score, cost and failures.

    `n` counts graded questions, and `usage` is for all `answers`, one for each repeat of each.

    An answer that is missing for an error or a cut-off scores 0, and is not among the `wrong`. Nor
    is one that is `unread`, `undecided` or `abstained`. Some of those could be right, and would
    raise the score to `best_case`; the interval allows for that. `rounds[k]` compares round k's
    proposal with the one before, and `overall` the final answer with the first. `fields` has the
    share that is right of each field of a record.
    """

    name: str
    role: Role
    models: list[str]
    n: int
    score: float
    interval: Interval
    usage: Usage
    cost: float  # an answer, in the comparison's `cost_unit`
    latency: float  # the median, in seconds
    answers: int
    wrong: int
    errors: int
    cut_off: int
    unread: int
    abstained: int
    right_guesses: int  # among those
    judge_failures: int
    cut_off_replies: int
    characters: float  # an answer
    rounds: dict[int, Change]
    overall: Change | None
    undecided: int = 0
    best_case: float = 0.0
    fields: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class PairResult:
    """How an arm did against its baseline.

    `difference` is the arm's score less the baseline's; with the judge, wins less losses over n.

    `net` is the difference of the scores on a scale of 0 to 10. `flips` are ties for which the
    judge's two orders disagreed. The interval holds whether the answers that could not be decided
    are right or wrong. If `in_doubt`, deciding them could give a verdict.
    """

    arm: str
    baseline: str
    matched: bool
    n: int
    difference: float
    interval: Interval
    verdict: Decision
    wins: int
    losses: int
    ties: int
    net: float
    cost_ratio: float | None
    length_ratio: float | None
    flips: int
    judge_failures: int
    questions_needed: int | None
    in_doubt: bool = False


@dataclass(frozen=True, kw_only=True)
class GradedAnswer:
    """One arm's answer. `note` is the grader's, or the error.

    If it is `undecided`, its score is only the least that it could be.
    """

    arm: str
    answer: str
    short_answer: str | None
    score: float | None
    note: str
    run_id: str
    undecided: bool = False
    fields: dict[str, bool | None] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class QuestionResult:
    """One question, with every arm's graded answers."""

    id: str | int | None
    question: str
    gold: str | None
    answers: list[GradedAnswer]


@dataclass(frozen=True, kw_only=True)
class ComparisonFigures:
    """What a comparison found.

    `usage` is all that was spent, grading included. `stopped` says why it is incomplete.
    """

    version: int = 1
    run_id: str
    data: str
    grader: str
    advice: str
    warnings: list[str]
    stopped: str | None
    margin: float
    cost_unit: Unit
    usage: Usage
    grading_usage: Usage
    arms: list[ArmResult]
    comparisons: list[PairResult]
    questions: list[QuestionResult]
