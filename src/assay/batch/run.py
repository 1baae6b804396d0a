"""Stream a file through one method. The store is the record, and the output is a view of it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assay.batch.output import Output
from assay.core.errors import UsageError
from assay.core.task import Outcome
from assay.core.usage import Usage
from assay.data.question import BadRow, Question
from assay.data.sources import PROBLEMS_SHOWN, Source, refuse
from assay.jobs.estimate import Estimate, Workload
from assay.jobs.job import Job
from assay.jobs.method import Method
from assay.kernel.run import Run

Keyed = tuple[str, Question | BadRow]


@dataclass
class Survey:
    """What one pass over the file found. `problems` are the first few of the `bad` rows'."""

    rows: int = 0
    bad: int = 0
    problems: list[str] = field(default_factory=list)
    estimate: Estimate = field(default_factory=Estimate)


@dataclass
class BatchResult:
    """Rows by status, with `error` apart. `stopped` says why some are missing."""

    statuses: Counter[str]
    usage: Usage
    stopped: str | None
    first_error: str | None
    kept_the_old: bool


@dataclass(frozen=True)
class Batch:
    source: Source
    method: Method
    out: Path

    async def survey(self, run: Run) -> Survey:
        """Refuses a file in which no row can be asked."""
        found, size, first = Survey(), 0, None
        for _, row in self._rows():
            found.rows += 1
            if isinstance(row, BadRow):
                found.bad += 1
                found.problems += [row.problem] if found.bad <= PROBLEMS_SHOWN else []
            else:
                size, first = size + len(row.question.encode()), first or row
        if first is None:
            refuse(found.problems)
            raise UsageError(f"There are no questions in {self.source.title}.")
        task = await self.method.problem(first).task(run)
        load = Workload(found.rows - found.bad, size, task.max_tokens)
        found.estimate = load.answered_by(self.method.strategy, task.models)
        return found

    async def run(self, job: Job, on_row: Callable[[], object]) -> BatchResult:
        async def answer(keyed: Keyed) -> dict[str, Any] | None:
            key, row = keyed
            error: str | None
            if isinstance(row, BadRow):
                outcome = Outcome(answer="", status="failed", stop_reason="error")
                error = row.problem
            elif trial := await self.method.answer(job, key, row):
                outcome, error = trial.outcome, trial.error
            else:
                return None
            on_row()
            return {"id": row.id, "question": row.question, **outcome.to_dict(), "error": error}

        statuses: Counter[str] = Counter()
        first_error = None
        with Output(self.out) as output:
            async with aclosing(job.in_order(answer, self._rows())) as results:
                async for result in results:
                    if result:
                        output.write(result)
                        statuses["error" if result["error"] else result["status"]] += 1
                        first_error = first_error or result["error"]
            output.whole = not job.halted
        return BatchResult(
            statuses, job.run.usage, job.why_halted, first_error, output.kept_the_old
        )

    def _rows(self) -> Iterator[Keyed]:
        for key, row in self.source.rows():
            if isinstance(row, Question) and (lack := self.method.lack(row)):
                row = BadRow(f"{row.where}: {lack}.", row.id, row.question)
            yield key, row
