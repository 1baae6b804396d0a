"""Keep a batch's rows in the store, where the viewer lists them and a person reviews them."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from assay.batch.output import AnsweredRow
from assay.core.digest import digest_of
from assay.core.errors import StoreError, UsageError
from assay.core.keys import masked
from assay.data.choices import choices_of
from assay.data.question import BadRow, Question, own_text
from assay.jobs.job import Job
from assay.memory.case import typed_options
from assay.solving.options import SolveOptions
from assay.store.rows import UNREADABLE, AskedColumns, ListedRow, RowData, add_rows, start_rows
from assay.store.runs import NOT_ASKED

_AT_ONCE = 500
_WAIT_SECONDS = 0.5  # for more rows to write with one


class RowList:
    """Takes every row of a batch, in order, in place of those of its earlier start."""

    def __init__(self, job: Job, options: SolveOptions, size: int) -> None:
        self._job = job
        self._setup = {
            "version": 1,
            "rows": size,
            "kind": options.kind,
            "typed": typed_options(options),
        }
        self._waiting: list[ListedRow] = []

    async def __aenter__(self) -> Self:
        await self._job.database.ask(start_rows, self._job.run.lease, self._setup)
        self._writing = asyncio.create_task(self._keep_writing())
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        self._writing.cancel()
        try:
            await self._write()
        except StoreError:
            if failure is None:  # or else that is the one to show
                raise

    async def add(
        self, key: str, row: Question | BadRow, answered: AnsweredRow, asked: bool
    ) -> None:
        outcome, job = answered.outcome, self._job.run.header.id
        status = "error" if answered.error else outcome.status
        data = RowData(
            id=row.id,
            asked=AskedColumns(text=row.question) if isinstance(row, BadRow) else _asked(row),
            answer=masked(outcome.answer),
            short_answer=outcome.short_answer and masked(outcome.short_answer),
            error=answered.error if asked else None,
            calibrated=outcome.calibrated,
            answered_by=outcome.answered_by,
            stop_reason=outcome.stop_reason,
            fields=outcome.fields,
            policy=about if isinstance(about := outcome.details.get("policy"), dict) else None,
        )
        listed = ListedRow(
            job=job,
            number=answered.number,
            run_id=outcome.run_id or None,
            status=UNREADABLE if isinstance(row, BadRow) else status if asked else NOT_ASKED,
            draw=int(digest_of(job, "review", key)[:15], 16),
            confidence=outcome.confidence,
            tokens=outcome.usage.input_tokens + outcome.usage.output_tokens,
            cost_usd=outcome.usage.cost_usd,
            data=data,
        )
        self._waiting.append(listed)
        if len(self._waiting) >= _AT_ONCE:
            await self._write()

    async def _keep_writing(self) -> None:
        with suppress(StoreError):  # the rows stay, so the next write fails in the open
            while True:
                await asyncio.sleep(_WAIT_SECONDS)
                await self._write()

    async def _write(self) -> None:
        if taken := self._waiting[:]:
            await self._job.database.ask(add_rows, self._job.run.lease, taken)
            self._waiting = [each for each in self._waiting if each.number > taken[-1].number]


def _asked(question: Question) -> AskedColumns:
    """With the columns that were shown to the model, and no others."""
    own, columns = own_text(question), dict[str, Any](question._row.shown)
    if "choices" in columns:
        with suppress(UsageError):
            if str(choices_of(listed := columns["choices"].splitlines())) == columns["choices"]:
                columns["choices"] = listed
    for passage in () if own.template else [*own.passages.values()][:1]:
        if own.text.startswith(start := f"{passage}\n\n"):
            columns = {"context": passage, "question": own.text.removeprefix(start)}
    more = {"type": question.kind, "criteria": question.criteria}
    return AskedColumns(
        text=own.text,
        template=own.template,
        columns={name: it for name, it in more.items() if it} | columns,
        files=[str(Path(getattr(it, "path", None) or it).absolute()) for it in question.files],
    )
