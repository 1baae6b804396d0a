"""Start a run from the viewer, and resume one that was started there."""

import asyncio
from typing import Any, Literal

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assay.core.task import Kind
from assay.runtime.launch import SERVED_KEY, new_run_id
from assay.server.bodies import read_body
from assay.server.faults import HttpError, as_json
from assay.server.fields import Strict
from assay.server.queue import Queue
from assay.server.service import SolveRequest, SolveService
from assay.store.database import open_database
from assay.store.runs import RunRecord, find_run

_IN_DOUBT = 'Check, then resume with in_doubt="skip" or in_doubt="rerun".'


class _Question(Strict):
    """The body of a request to `/ask`. A run keeps it in its meta, so this is a stored format."""

    question: str
    strategy: str = "auto"
    type: Kind | None = None


class _Resumption(Strict):
    """The body of a request to resume. `in_doubt` is for a tool call that may have run already."""

    in_doubt: Literal["stop", "skip", "rerun"] = "stop"


def asking_routes(service: SolveService, queue: Queue) -> list[Route]:
    in_hand: set[str] = set()  # also the runs that wait for a turn, which the store cannot show

    async def start(asked: _Question, run_id: str, resumption: _Resumption | None) -> Response:
        """It replies once the run has started, which then goes on by itself."""
        started = asyncio.Event()

        async def answer() -> None:
            with queue.place():
                wanted = SolveRequest(
                    name=asked.strategy, question=asked.question, options={"kind": asked.type}
                )
                problem = await service.problem(wanted)
                async with queue.turns:
                    await service.answer(
                        problem,
                        run_id,
                        lambda _: started.set(),
                        asked=asked.model_dump(),
                        resume=resumption.in_doubt if resumption else None,
                    )

        def ended(_: object) -> None:
            in_hand.remove(run_id)
            started.set()

        in_hand.add(run_id)
        answering = queue.in_background(answer())
        answering.add_done_callback(ended)
        await started.wait()
        if answering.done() and not getattr(answering.exception(), "run_id", None):
            answering.result()
        return as_json({"run_id": run_id})

    async def ask(request: Request) -> Response:
        try:
            return await start(await read_body(request, _Question), new_run_id(), None)
        except Exception as error:
            return HttpError.of(error).response()

    def stored(run_id: str) -> RunRecord:
        with open_database(service.settings.store) as database:
            return find_run(database, run_id)

    async def resume(request: Request) -> Response:
        """The stored question is checked as a new one is, so it gets only what is on offer now."""
        try:
            resumption = await read_body(request, _Resumption)
            record = await asyncio.to_thread(stored, request.path_params["run"])
            if not (asked := record.meta.get(SERVED_KEY)):
                why = f"Run {record.id} was not asked in the viewer, so it cannot go on here."
                raise HttpError(409, "not_resumable", why)
            if record.id in in_hand or not _is_unfinished(record):
                why = f"Run {record.id} is running or has finished, so there is nothing to resume."
                raise HttpError(409, "not_resumable", why)
            return await start(_Question.model_validate(asked), record.id, resumption)
        except Exception as error:
            return HttpError.of(error).response()

    return [
        Route("/ask", ask, methods=["POST"]),
        Route("/runs/{run}/resume", resume, methods=["POST"]),
    ]


def resume_part(service: SolveService, record: RunRecord) -> dict[str, Any]:
    """The values of `resume.html`, in a run's page."""
    asked, error = record.meta.get(SERVED_KEY), record.error or ""
    return {
        "is_unfinished": _is_unfinished(record),
        "was_served": asked is not None,
        "asked_here": asked,
        "server_limits": service.limits,
        "ran_out": "budget" in (record.outcome["stop_reason"] if record.outcome else error),
        "in_doubt": error.removesuffix(_IN_DOUBT) if asked and error.endswith(_IN_DOUBT) else None,
    }


def _is_unfinished(record: RunRecord) -> bool:
    if record.outcome:
        return record.outcome["stop_reason"] in ("budget", "provider_error")
    return record.status in ("interrupted", "stopped")
