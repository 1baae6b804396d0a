"""What a comparison found. Later releases may add fields."""

from dataclasses import dataclass, field
from typing import Literal

from assay.core.usage import Unit, Usage
from assay.evaluation.arms import Role
from assay.evaluation.statistics import Decision, Interval

AnswerStatus = Literal["answered", "abstained", "cut_off", "error"]
FailIf = Literal["worse", "not-equivalent"]
GateStatus = Literal["passed", "failed", "inconclusive"]
PairOutcome = Literal["won", "lost", "tied", "flipped", "failed"]

ABSTAINED = "It abstained. This is its best guess."


@dataclass(frozen=True)
class Change:
    """Of `n` answers, how many scored higher than before, and how many lower."""

    n: int
    fixed: int
    broken: int


@dataclass(frozen=True, kw_only=True)
class LabelResult:
    """One label's figures. `support` questions have it as their gold, and `predicted` got it."""

    label: str
    precision: float
    recall: float
    f1: float
    support: float
    predicted: float


@dataclass(frozen=True)
class Confusion:
    """How many questions with one gold label got another, or none."""

    gold: str
    predicted: str | None
    count: float


@dataclass(frozen=True, kw_only=True)
class Majority:
    """What always giving the commonest gold label scores, and how far above that an arm is."""

    label: str
    accuracy: float
    difference: float
    interval: Interval
    beaten: bool


@dataclass(frozen=True, kw_only=True)
class ClassResults:
    """An arm as a classifier. `kappa` is None if it and the gold have only one and the same label.

    A question counts once, so counts have fractions where its repeats differ.
    """

    accuracy: float
    macro_f1: float
    kappa: float | None
    no_label: float
    majority: Majority
    labels: list[LabelResult]
    confusions: list[Confusion]


@dataclass(frozen=True, kw_only=True)
class ArmResult:
    """One arm's score, cost and failures.

    `n` counts graded questions, and `usage` is for all `answers`, one for each repeat of each.

    An answer that is missing for an error or a cut-off scores 0, and is not among the `wrong`. Nor
    is one that is `unread`, `undecided` or `abstained`. Some of those could be right, and would
    raise the score to `best_case`; the interval allows for that. `rounds[k]` compares round k's
    proposal with the one before, and `overall` the final answer with the first. `fields` has the
    share that is right of each field of a record, with those of a missing record counted as wrong.
    `classes` is there if the gold answers are labels.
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
    classes: ClassResults | None = None
    rightly_abstained: int = 0  # where the gold says that there is no answer, which scores 1
    needs_no_call: bool = False


@dataclass(frozen=True, kw_only=True)
class PairResult:
    """How an arm did against its baseline.

    `difference` is the arm's score less the baseline's; with the judge, wins less losses over n.

    `net` is the difference of the scores on a scale of 0 to 10. `flips` are ties for which the
    judge's two orders disagreed. The interval holds whether the answers that could not be decided
    are right or wrong. If `in_doubt`, deciding them could give a verdict. `could_be` has the
    verdicts that the `answers` could give once those, and those that the grader failed on, are
    known. If `earlier`, the baseline is an arm of an earlier comparison.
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
    answers: int = 0
    could_be: list[Decision] = field(default_factory=list)
    earlier: bool = False


@dataclass(frozen=True, kw_only=True)
class GradedAnswer:
    """One arm's answer. `note` is the grader's, or the error.

    If it is `undecided`, its score is only the least that it could be, and `doubt` less than the
    most. Arms that share samples share a run, and `trial` tells their answers apart in it.
    """

    arm: str
    answer: str
    short_answer: str | None
    score: float | None
    note: str
    run_id: str
    undecided: bool = False
    fields: dict[str, bool | None] = field(default_factory=dict)
    doubt: float = 0.0
    status: AnswerStatus = "answered"
    trial: str = ""


@dataclass(frozen=True, kw_only=True)
class OrderVerdict:
    """What the judge said when it saw the answer of `first` as A. No `winner` is a tie."""

    first: str
    winner: str | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class JudgedPair:
    """How an arm's answer did against its baseline's. `repeat` counts from 0.

    A flip counts as a tie. There are no `orders` if the judge `failed`, or was not asked because
    the answers are the same or a side has none. An answer beats no answer.
    """

    arm: str
    baseline: str
    repeat: int
    result: PairOutcome
    orders: list[OrderVerdict]


@dataclass(frozen=True, kw_only=True)
class QuestionResult:
    """One question, with every arm's graded answers, and those of a stored baseline.

    `key` and `hidden_tests` are digests, by which a later comparison knows the row again.
    `preferences` are there if the judge grades.
    """

    id: str | int | None
    question: str
    gold: str | None
    answers: list[GradedAnswer]
    key: str = ""
    hidden_tests: str | None = None
    baseline_answers: list[GradedAnswer] = field(default_factory=list)
    preferences: list[JudgedPair] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class GroupScore:
    """An arm's score on the rows of one group."""

    name: str
    n: int
    score: float
    interval: Interval


@dataclass(frozen=True, kw_only=True)
class GroupPair:
    """A pair's difference on the rows of one group, with the meanings of `PairResult`."""

    arm: str
    baseline: str
    n: int
    difference: float
    interval: Interval
    verdict: Decision
    wins: int
    losses: int
    ties: int


@dataclass(frozen=True, kw_only=True)
class GroupResult:
    """The results for the rows that have one `value` in a column."""

    value: str
    arms: list[GroupScore]
    comparisons: list[GroupPair]


@dataclass(frozen=True, kw_only=True)
class BaselineArm:
    """An arm and the stored one that it is set against, with their scores on the paired rows."""

    arm: str
    baseline: str
    score: float
    baseline_score: float
    baseline_models: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class BaselineResult:
    """An earlier comparison, and how its rows paired with these. The lists hold ids.

    Rows that were `reworded` are paired. Those in the other lists are left out.
    """

    source: str
    run_id: str
    tag: str | None
    arms: list[BaselineArm]
    paired: int
    reworded: list[str | int | None]
    gold_changed: list[str | int | None]
    added: list[str | int | None]
    removed: list[str | int | None]


@dataclass(frozen=True, kw_only=True)
class GateCheck:
    """What the gate made of one pair."""

    arm: str
    baseline: str
    status: GateStatus
    reason: str


@dataclass(frozen=True, kw_only=True)
class GateResult:
    """Whether a CI job should go on. Its status is the worst of its checks'."""

    fail_if: FailIf
    status: GateStatus
    checks: list[GateCheck]


@dataclass(frozen=True, kw_only=True)
class ComparisonFigures:
    """What a comparison found.

    `usage` is all that was spent, grading included. `stopped` says why it is incomplete.
    `shown_columns`, which its prompts show, and the terms of its `grading` are for a later
    comparison that takes it as a baseline. `judge` is the model that graded, or that was named
    to decide what the grader could not.
    """

    version: int = 1
    run_id: str
    tag: str | None = None
    data: str
    grader: str
    judge: str | None = None
    advice: str
    warnings: list[str]
    stopped: str | None
    margin: float
    cost_unit: Unit
    usage: Usage
    grading_usage: Usage
    arms: list[ArmResult]
    comparisons: list[PairResult]
    gate: GateResult | None = None
    baseline: BaselineResult | None = None
    by: str | None = None
    groups: list[GroupResult] = field(default_factory=list)
    shown_columns: list[str] = field(default_factory=list)
    grading: dict[str, str] = field(default_factory=dict)
    questions: list[QuestionResult]
