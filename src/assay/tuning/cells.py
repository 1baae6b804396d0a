"""One question's answers, grouped and graded, and a pool made of such questions."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from assay.core.describe import one_line
from assay.core.task import Attempt, Task
from assay.core.usage import Usage
from assay.data.gold import gold_text
from assay.data.question import Question
from assay.evaluation.grader import Grader, Submission
from assay.jobs.job import Job
from assay.jobs.trial import Trial
from assay.policy.asking import agreement_of
from assay.policy.classifier import LabelPrediction
from assay.policy.document import Stage
from assay.policy.samples import Votes
from assay.tuning.pool import NO_VOTE, TOKENS, USD, WEIGHED, Named, Pool
from assay.tuning.recount import Recount, needs_recount

# Where prices do not tell, a matched model's tokens count so many times those of the others.
MATCHED_WEIGHT = 10

Score = Callable[[Submission], Awaitable[float]]


@dataclass(frozen=True, slots=True)
class Cell:
    """One answer. `signal` is a sample's group, or a named stage's own.

    `place` is a sample's among the question's distinct answers, and `chance` its probability.
    """

    signal: float = NO_VOTE
    right: float = 0
    usage: Usage = field(default_factory=Usage)
    place: int = NO_VOTE
    chance: float = 0


@dataclass
class QuestionCells:
    """One question's answers, by the name of their model or stage. An outage took `lost` of them.

    `faults` lists what left an answer without a vote or a mark, with where it happened. `undecided`
    describes the answers that could not be graded. It is not `usable` if the matched model gave no
    answer.
    """

    key: str
    cells: dict[str, list[Cell]] = field(default_factory=dict)
    recount: Recount | None = None
    lost: int = 0
    faults: list[tuple[str, str]] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    usable: bool = True

    @property
    def drawn(self) -> Counter[str]:
        return Counter({name: len(each) for name, each in self.cells.items()})

    def note(self, where: str, fault: str | bool | None) -> None:
        if fault:
            self.faults.append((where, " ".join(str(fault).split())[:200]))


class CellMaker:
    """Groups and grades one question's answers into a `row`."""

    def __init__(self, key: str, task: Task) -> None:
        self.row, self._votes = QuestionCells(key), Votes(task)
        self._count = self._votes.new_count()
        self._places: dict[str, int] = {}
        self._answers: list[Attempt] = []
        self._scores: dict[Submission, float] = {}
        self._mark: Score

    def grade_by(self, grader: Grader, job: Job, question: Question) -> None:
        """A promise must hold however the undecided answers are decided, so they count as wrong."""

        async def mark(work: Submission) -> float:
            found = await grader.mark_submission(job, question, work)
            self.row.note("the grader", found.score is None and found.note)
            if found.doubt and found.reading:
                self._doubt(found.reading.short or found.reading.text, gold_text(question.answer))
            return found.score or 0.0 if grader.by_field else float(found.score == 1)

        self._mark = mark

    async def grade_against(self, name: str, trial: Trial) -> None:
        """An answer is right if it is known to be the same as the matched model's, in the trial."""
        outcome, comparer, reference = trial.outcome, self._votes.comparer, None
        self.row.note(name, trial.error)
        self.row.lost += outcome.details.get("lost", trial.outage)
        for each in outcome.history:
            self.row.note(name, each.error)
            if not each.error and (group := await self._votes.new_count().add(each)):
                reference = group.readings[0]
        self.row.usable = reference is not None
        self.row.cells[name] = [Cell(1, 1, outcome.usage)]

        async def mark(work: Submission) -> float:
            if not (reference and (ballot := await comparer.answers.ballot(work.text))):
                return 0
            if (same := await comparer.same(ballot, reference)) is None:
                self._doubt(ballot.short or ballot.text, reference.short or reference.text)
            return float(bool(same))

        self._mark = mark

    async def add_samples(self, model: str, trial: Trial, asked: int) -> None:
        row, details = self.row, trial.outcome.details
        row.note(model, trial.error)
        row.lost += details.get("lost", 0)
        row.cells[model] = [Cell()] * asked if trial.failure else []
        if not trial.failure:
            samples = zip(trial.outcome.history, details["usages"], details["chances"], strict=True)
            for answer, usage, chance in samples:
                row.note(model, answer.error)
                row.cells[model].append(await self._cell_of(answer, Usage(**usage), chance))

    async def add_strategy(self, name: str, trial: Trial) -> None:
        trial = trial.without_a_guess()
        self.row.note(name, trial.error)
        self.row.lost += trial.outage
        cell = Cell(usage=trial.outcome.usage)
        if not trial.failure and (agreement := agreement_of(trial.outcome)) is not None:
            cell = Cell(agreement, await self._score(Submission.of(trial)), cell.usage)
        self.row.cells[name] = [cell]

    async def add_prediction(self, name: str, found: LabelPrediction | None) -> None:
        cell = Cell(found.margin, await self._score(Submission(found.label))) if found else Cell()
        self.row.cells[name] = [cell]

    async def finished(self) -> QuestionCells:
        if await needs_recount(self._count, self._votes):
            self.row.recount = Recount(
                self._votes, self._answers, lambda text: self._score(Submission(text))
            )
        return self.row

    async def _cell_of(self, answer: Attempt, usage: Usage, chance: float) -> Cell:
        if answer.error or (group := await self._count.add(answer)) is None:
            return Cell(usage=usage)
        if (place := self._places.setdefault(answer.text, len(self._answers))) == len(
            self._answers
        ):
            self._answers.append(answer)
        right = await self._score(Submission(answer.text))
        return Cell(group.members[0], right, usage, place, chance)

    async def _score(self, work: Submission) -> float:
        if work not in self._scores:
            self._scores[work] = await self._mark(work)
        return self._scores[work]

    def _doubt(self, said: str, wanted: str) -> None:
        self.row.undecided.append(f"{one_line(said[-60:], 60)!r} for {one_line(wanted, 60)!r}")


@dataclass(frozen=True)
class PoolLayout:
    """What a pool has room for: `samples` of each of the `models`, and the `named` stages."""

    models: tuple[str, ...]
    samples: int
    named: dict[str, Stage]
    records: bool

    def pool_of(self, rows: Sequence[QuestionCells]) -> Pool:
        room = dict.fromkeys(self.models, self.samples) | dict.fromkeys(self.named, 1)
        cells = (
            cell
            for row in rows
            for name, size in room.items()
            for cell in (row.cells.get(name, []) + [_UNDRAWN] * size)[:size]
        )
        values = np.array([*map(_values, cells)], float).reshape(len(rows), sum(room.values()), 8)
        start = len(self.models) * self.samples
        samples = values[:, :start].reshape(len(rows), len(self.models), self.samples, 8)
        spent, matched = values[..., 4:], [*(it.samples for it in self.named.values())]
        spent[:, start:, WEIGHED] *= [MATCHED_WEIGHT if each else 1 for each in matched]
        by_tokens = WEIGHED if any(matched) else TOKENS
        return Pool(
            models=self.models,
            groups=samples[..., 0].astype(np.int64),
            right=samples[..., 1],
            spent=samples[..., 4:],
            unit=USD if is_priced(rows) and spent[..., USD].any() else by_tokens,
            named=tuple(
                Named(stage, values[:, at, 0], values[:, at, 1], spent[:, at])
                for at, stage in enumerate(self.named.values(), start)
            ),
            places=samples[..., 2].astype(np.int64),
            recounts=np.array([each.recount for each in rows], object),
            chances=samples[..., 3],
            records=self.records,
            drawn=np.array(
                [[len(row.cells.get(name, ())) for name in room] for row in rows], np.int64
            ).reshape(len(rows), len(room)),
        )


_UNDRAWN = Cell()


def is_priced(rows: Sequence[QuestionCells]) -> bool:
    cells = (cell for row in rows for each in row.cells.values() for cell in each)
    return all(each.usage.cost_usd is not None for each in cells)


def _values(cell: Cell) -> tuple[float, ...]:
    tokens = cell.usage.input_tokens + cell.usage.output_tokens
    spent = cell.usage.calls, tokens, cell.usage.cost_usd or 0, tokens
    return cell.signal, cell.right, cell.place, cell.chance, *spent
