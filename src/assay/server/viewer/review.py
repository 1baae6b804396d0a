"""The review desk: one row of a batch at a time, and the verdicts that a person gives there."""

import asyncio
from typing import Any, Literal, cast

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assay.answers.label import LabelAnswer
from assay.answers.record.record import RecordAnswer
from assay.core.arguments import require_text
from assay.core.errors import UsageError
from assay.learning.given_answers import GivenAnswer, answer_of_row
from assay.learning.verdicts import record_verdict, undo_verdict
from assay.server.bodies import read_body
from assay.server.faults import HttpError, as_json
from assay.server.fields import Strict
from assay.server.service import SolveService
from assay.server.viewer.choices import choices_for
from assay.server.viewer.pages import LARGEST, number_in, page, reading
from assay.server.viewer.record_form import corrected, fields_of
from assay.store.database import Database, open_database
from assay.store.labels import OF_A_ROW, labels_of_run
from assay.store.queues import STATUSES, QueueName, next_in_queue, queue_progress
from assay.store.rows import ListedRow, row_numbered
from assay.store.runs import RunRecord, find_run, has_run

AUDIT_ROUND = 100  # rows, after which the desk shows the result


class _RowVerdict(Strict):
    """What a person did with a row, whose answer had this `digest`, in a `queue` or in none.

    With `fields`, the `answer` is the record that they correct.
    """

    action: Literal["accept", "reject", "answer", "undo"]
    digest: str
    queue: QueueName | None = None
    answer: str = ""
    fields: dict[str, str] | None = None
    labelled_at: float | None = None  # of the verdict to undo


def review_routes(service: SolveService) -> list[Route]:
    def find(request: Request) -> tuple[ListedRow, GivenAnswer]:
        with open_database(service.settings.store) as database:
            row = _row(database, _batch(request, database), request.path_params["number"])
            return row, answer_of_row(database, row)

    async def verdict(request: Request) -> Response:
        try:
            said = await read_body(request, _RowVerdict)
            row, given = await asyncio.to_thread(find, request)
            if said.digest != given.digest or (
                said.queue and row.status not in STATUSES[said.queue]
            ):
                raise UsageError("The batch has answered this row anew. Load the page again.")
            if said.action == "undo":
                await undo_verdict(service.settings, given, said.labelled_at)
                return as_json({})
            correct, answer = await _meaning(said, given)
            kept = await record_verdict(
                service.settings, given, correct, answer, said.queue or "picked"
            )
            return as_json(
                {
                    "correct": correct,
                    "right": kept.label.data.right,
                    "labelledAt": kept.label.labelled_at,
                }
            )
        except Exception as error:
            return HttpError.of(error).response()

    return [
        Route("/runs/{run}/review/{queue}", reading(service, _queue_page)),
        Route("/runs/{run}/rows/{number:int}", reading(service, _row_page)),
        Route("/runs/{run}/rows/{number:int}/verdict", verdict, methods=["POST"]),
    ]


async def _meaning(said: _RowVerdict, given: GivenAnswer) -> tuple[bool, str | None]:
    """Whether the answer was correct, and the right one. To put another in its place says no."""
    answers, guess = given.case.answer_type, given.as_gold
    if said.action == "accept" and guess is None:
        raise UsageError("There is no answer to accept. Give the right one, or skip the row.")
    if said.action != "answer":
        return said.action == "accept", None
    answer = said.answer
    if said.fields is not None and isinstance(answers, RecordAnswer):
        answer = corrected(answers, said.answer or None, said.fields)
    require_text("The right answer", answer)
    agrees = await given.case.agrees_with(answer)
    return guess is not None and (answer == guess or agrees is True), answer


def _queue_page(request: Request, database: Database) -> Response:
    if (name := request.path_params["queue"]) not in STATUSES:
        raise UsageError(f"A review has the queues {' and '.join(STATUSES)}.")
    batch, queue = _batch(request, database), cast(QueueName, name)
    progress = queue_progress(database, batch.id, queue)
    goal = progress.size
    if queue == "audit":
        usual = (progress.labelled // AUDIT_ROUND + 1) * AUDIT_ROUND
        goal = min(int(number_in(request, "goal") or usual), goal)
    row: ListedRow | None
    if (number := number_in(request, "row")) is not None:
        if (row := _row(database, batch, int(number))).status not in STATUSES[queue]:
            raise UsageError(f"Row {row.number:,} is not in this queue.")
    elif progress.labelled >= goal:
        row = None
    else:
        after = number_in(request, "after")
        draw = -1 if after is None else _row(database, batch, int(after)).draw
        row = next_in_queue(database, batch.id, queue, draw)
    return _desk(database, batch, row, queue=queue, progress=progress, goal=goal)


def _row_page(request: Request, database: Database) -> Response:
    batch = _batch(request, database)
    return _desk(database, batch, _row(database, batch, request.path_params["number"]), queue=None)


def _desk(database: Database, batch: RunRecord, row: ListedRow | None, **values: Any) -> Response:
    if row and row.run_id:
        given = answer_of_row(database, row)
        answers, label = given.case.answer_type, labels_of_run(database, row.run_id).get(OF_A_ROW)
        record = (label.data.right if label else None) or given.as_gold
        values |= {
            "given": given,
            "label": label,
            "has_run": has_run(database, row.run_id),
            "choices": choices_for(database, given),
            "labels": answers.labels if isinstance(answers, LabelAnswer) else None,
            "record": record,
            "fields": fields_of(answers, record) if isinstance(answers, RecordAnswer) else None,
        }
    return page("review.html", batch=batch, row=row, **values)


def _batch(request: Request, database: Database) -> RunRecord:
    record = find_run(database, request.path_params["run"])
    if not record.setup:
        raise UsageError(
            f"Run {record.id} has no rows to review. If it is a batch of an older release, run "
            "its command again, which reuses its answers."
        )
    return record


def _row(database: Database, batch: RunRecord, number: int) -> ListedRow:
    if not (row := row_numbered(database, batch.id, min(number, LARGEST))):
        raise UsageError(f"Run {batch.id} has no row {number:,}.")
    return row
