"""Stream a file through one method. The store is the record, and the output is a view of it."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from assay.batch.kept import Keep, KeptColumns, kind_of
from assay.batch.match_result import MatchResult
from assay.batch.matching import MAX_ROWS, Matching
from assay.batch.output import COLUMNS, AnsweredRow, Output, Sink
from assay.batch.parquet import ParquetOutput
from assay.batch.row_list import RowList
from assay.core.describe import count
from assay.core.errors import BudgetExhausted, UsageError
from assay.core.model import Model
from assay.core.task import Outcome
from assay.core.template import Template
from assay.core.usage import Usage
from assay.data.question import BadRow, Question, as_asked
from assay.data.row import Pairs
from assay.data.sources import PROBLEMS_SHOWN, Source, refuse
from assay.jobs.delivery import RowChanges
from assay.jobs.estimate import Workload, size_of
from assay.jobs.job import Job
from assay.jobs.method import Method
from assay.jobs.preview import preview_of
from assay.jobs.runner import JobPlan, PreparedJob
from assay.kernel.run import Run
from assay.runtime.launch import Launch
from assay.tuning.goal import Goal

Keyed = tuple[str, Question | BadRow]

_NO_ANSWER = Outcome(answer="", status="failed", stop_reason="error")


@dataclass
class BatchResult:
    """How a batch went. `stopped` says why some rows are missing.

    `statuses` counts the written rows by status, with `error` apart.
    """

    run_id: str
    rows: int
    statuses: Counter[str]
    usage: Usage
    stopped: str | None
    first_error: str | None
    kept_the_old: bool
    match: MatchResult | None


@dataclass(frozen=True, kw_only=True)
class BatchPlan(JobPlan[BatchResult]):
    """A job that answers every row into `out`. `warn` is told of rows that cannot be asked.

    A sink that is not a file also gets the rows that were not reached. With a model to `match`,
    the `goal` says how many rows must agree with it.
    """

    name = "batch"
    gives_evidence = False

    out: Path | Sink
    keep: Keep = None
    warn: Callable[[str], object]
    match: str | Model | None = None
    goal: Goal | None = None

    @property
    def output_file(self) -> Path | None:
        return self.out if isinstance(self.out, Path) else None

    async def prepare(self, run: Run, launch: Launch) -> PreparedJob[BatchResult]:
        """Refuses a file in which no row can be asked."""
        prompt = self.options.prompt
        source = self.source.asking([Template(prompt)] if prompt else [], self.options)
        matching = None
        if self.match and self.goal:
            matching = Matching(self.options, self.match, self.goal, run, launch.settings)
        method = matching.cheap if matching else Method(self.options, launch.settings)
        rows, bad, size, first, problems = 0, 0, 0, None, []
        kept, ids = KeptColumns(self.keep), set[type]()
        for _, row in _rows(source, method):
            rows += 1
            kept.notice(_original(row))
            ids.add(kind_of(row.id))
            if isinstance(row, BadRow):
                bad += 1
                problems += [row.problem] if bad <= PROBLEMS_SHOWN else []
            else:
                size, first = size + size_of(row, self.options.files), first or row
        if first is None:
            refuse(problems)
            raise UsageError(f"There are no questions in {source.title}.")
        own_id = ["id"] * (source.layout.name_of("id") == "id")  # the input's is that one
        renamed = kept.settle(source.title, {*COLUMNS} - {*own_id})
        problem = method.problem(as_asked(first))
        task, sink = await problem.task(run), self._sink(kept, ids)
        for each in problems:
            self.warn(each)
        if bad:
            self.warn(f"{count(bad, 'row')} cannot be asked, and will hold an error.")
        load = Workload(rows - bad, size, task.max_tokens, self.options.provider_batch)
        estimate = load.answered_by(self.options.strategy, task)
        if matching:
            if rows > MAX_ROWS:
                raise UsageError(f"match takes at most {MAX_ROWS:,} rows. Split the file.")
            await matching.dear.problem(as_asked(first)).task(run)
            estimate = matching.estimate(load, task)
        preview = preview_of(source, {"": problem}, run)
        preview.notes.extend(renamed)
        script = partial(self._answer, source, method, matching, kept, sink, rows)
        return PreparedJob(estimate, script, task.models, preview)

    def _sink(self, kept: KeptColumns, ids: set[type]) -> Callable[[], Sink]:
        out, data = self.out, Path(self.source.title).expanduser()
        if not isinstance(out, Path):
            return lambda: out
        if out.suffix.lower() != ".parquet":
            return partial(Output, out, [*kept.names.values()])
        is_parquet = data.suffix.lower() == ".parquet" and data.is_file()
        output = ParquetOutput(out, kept, ids, data if is_parquet else None)
        return lambda: output

    async def _answer(
        self,
        source: Source,
        method: Method,
        matching: Matching | None,
        kept: KeptColumns,
        sink: Callable[[], Sink],
        rows: int,
        job: Job,
    ) -> BatchResult:
        if matching:
            asked = {
                key: as_asked(it) for key, it in _rows(source, method) if isinstance(it, Question)
            }
            await matching.decide(job, asked)
        done, changes = itertools.count(), RowChanges(job)
        job.report_progress("Answering", next(done), rows)

        async def answer(keyed: Keyed) -> tuple[Keyed, AnsweredRow, bool]:
            """Also gives whether the row was reached."""
            key, row = keyed
            error: str | None
            reached = True
            if isinstance(row, BadRow):
                outcome, error = _NO_ANSWER, row.problem
            elif trial := await (matching or method).answer(job, key, as_asked(row)):
                outcome, error = trial.outcome, trial.without_a_guess().error
                changes.add(trial)
            else:
                reason = "budget" if isinstance(job.halted, BudgetExhausted) else "provider_error"
                outcome, error = replace(_NO_ANSWER, stop_reason=reason), job.why_halted
                reached = False
            if reached or takes_all:
                job.report_progress("Answering", next(done), rows)
            number = row.number if isinstance(row, BadRow) else row._row.number
            cells = kept.of(_original(row))
            return keyed, AnsweredRow(row.id, number, row.question, cells, outcome, error), reached

        statuses: Counter[str] = Counter()
        first_error, takes_all = None, not isinstance(self.out, Path)
        with sink() as output:
            async with (
                RowList(job, self.options, rows) as listed,
                aclosing(job.in_order(answer, _rows(source, method))) as results,
            ):
                async for keyed, result, reached in results:
                    await listed.add(*keyed, result, reached)
                    if reached or takes_all:
                        output.write(result)
                        statuses["error" if result.error else result.outcome.status] += 1
                        first_error = first_error or result.error
            output.whole = not job.halted
        if isinstance(output, Output) and output.guarded:
            self.warn(
                f"A spreadsheet would take {count(output.guarded, 'kept cell')} for a formula, so "
                "an apostrophe is put in front. JSON Lines and Parquet keep every cell as it is."
            )
        await changes.deliver()
        return BatchResult(
            job.run.header.id,
            rows,
            statuses,
            job.run.usage,
            job.why_halted,
            first_error,
            output.kept_the_old,
            matching.result() if matching else None,
        )


def _rows(source: Source, method: Method) -> Iterator[Keyed]:
    for key, row in source.rows():
        if isinstance(row, Question) and (lack := method.lack(row)):
            details = row._row
            row = BadRow(
                f"{row.where}: {lack}", row.id, row.question, details.original, details.number
            )
        yield key, row


def _original(row: Question | BadRow) -> Pairs:
    return row.original if isinstance(row, BadRow) else row._row.original
