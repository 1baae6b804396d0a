"""The server's routes. A caller that hangs up cancels its run."""

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from assay.core.errors import CutOff, InvalidOutput, Refused
from assay.core.task import Kind, Outcome
from assay.core.usage import Usage
from assay.kernel.cancelling import cancel_all, cancel_when
from assay.kernel.events import Event
from assay.learning.feedback import give_feedback
from assay.runtime.launch import new_run_id
from assay.server.chat import Chat, Strict
from assay.server.faults import HttpError, as_json
from assay.server.guard import OPEN, Guard
from assay.server.queue import Queue
from assay.server.service import SolveRequest, SolveService
from assay.server.viewer.pages import viewer_routes

S = TypeVar("S", bound=Strict)

MAX_BODY_BYTES = 2**20
BODY_SECONDS = 30
KEEP_ALIVE_SECONDS = 5


class _Feedback(Strict, coerce_numbers_to_str=True):
    """The body of a request to `/v1/feedback`."""

    run_id: str
    correct: bool | None = None
    answer: str | None = None
    question: str | None = None


class _Question(Strict):
    """The body of a request to `/ask`."""

    question: str
    strategy: str = "auto"
    type: Kind | None = None


def application(service: SolveService, key: str | None, queue: Queue) -> ASGIApp:

    async def health(request: Request) -> Response:
        return as_json({"status": "ok"})

    async def models(request: Request) -> Response:
        entry = {"object": "model", "created": 0, "owned_by": "assay"}
        listed = {each: {"id": each, **entry} for each in service.names}
        if (name := request.path_params.get("name")) is None:
            return as_json({"object": "list", "data": [*listed.values()]})
        unknown = HttpError(404, "model_not_found", f"Choose from {', '.join(listed)}.")
        return as_json(listed[name]) if name in listed else unknown.response()

    async def feedback(request: Request) -> Response:
        try:
            said = await _body(request, _Feedback)
            run_id = said.run_id.removeprefix("chatcmpl-")
            taught = await give_feedback(
                service.settings, run_id, said.correct, said.answer, said.question
            )
            return as_json(asdict(taught))
        except Exception as error:
            return HttpError.of(error).response()

    async def ask(request: Request) -> Response:
        """The viewer's. It replies once the run has started, which then goes on by itself."""
        try:
            asked, run_id, started = await _body(request, _Question), new_run_id(), asyncio.Event()

            async def answer() -> None:
                with queue.place():
                    wanted = SolveRequest(
                        name=asked.strategy, question=asked.question, options={"kind": asked.type}
                    )
                    problem = await service.problem(wanted)
                    async with queue.turns:
                        await service.answer(problem, run_id, lambda _: started.set())

            answering = queue.in_background(answer())
            answering.add_done_callback(lambda _: started.set())
            await started.wait()
            if answering.done() and not getattr(answering.exception(), "run_id", None):
                answering.result()
            return as_json({"run_id": run_id})
        except Exception as error:
            return HttpError.of(error).response()

    routes = [
        *viewer_routes(service),
        Route("/ask", ask, methods=["POST"]),
        Route(OPEN, health),
        Route("/v1/models", models),
        Route("/v1/models/{name}", models),
        Route("/v1/chat/completions", _Completions(service, queue), methods=["POST"]),
        Route("/v1/feedback", feedback, methods=["POST"]),
    ]
    handlers: Any = {HTTPException: lambda _, error: HttpError.of(error).response()}
    return Guard(Starlette(routes=routes, exception_handlers=handlers), key)


class _Completions:
    """The endpoint `/v1/chat/completions`."""

    def __init__(self, service: SolveService, queue: Queue) -> None:
        self._service, self._queue = service, queue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with self._queue.place():
                chat = await _body(Request(scope, receive), Chat)
                # Once the body is read, the only message left to receive is the hang-up.
                await cancel_when(receive(), self._reply(chat, scope, receive, send))
        except Exception as error:
            await HttpError.of(error).response()(scope, receive, send)

    async def _reply(self, chat: Chat, scope: Scope, receive: Receive, send: Send) -> None:
        """A stream waits a little before it starts, so that a quick failure has its own status."""
        answering = asyncio.create_task(self._answer(chat))
        try:
            await asyncio.wait([answering], timeout=KEEP_ALIVE_SECONDS if chat.stream else None)
            if not chat.stream:
                await as_json(chat.completion(answering.result()))(scope, receive, send)
            elif answering.done() and (error := answering.exception()):
                raise error
            else:
                events = StreamingResponse(_events(chat, answering), media_type="text/event-stream")
                await events.stream_response(send)
        finally:
            await cancel_all(answering)

    async def _answer(self, chat: Chat) -> Outcome:
        wanted, run_id, usage = chat.to_request(), new_run_id(), Usage()

        def meter(event: Event) -> None:
            nonlocal usage
            usage = event.usage

        problem = await self._service.problem(wanted)
        try:
            async with self._queue.turns:
                outcome = await self._service.answer(problem, run_id, meter)
        except (CutOff, Refused) as error:  # in this format, these are replies
            why = "cut_off" if isinstance(error, CutOff) else "refused"
            return Outcome(
                answer=error.text, status="failed", stop_reason=why, usage=usage, run_id=run_id
            )
        if wanted.schema is not None and outcome.status == "failed":
            raise InvalidOutput(
                f"No answer in run {run_id} met the response_format and the checks."
            )
        return outcome


async def _events(chat: Chat, answering: asyncio.Task[Outcome]) -> AsyncIterator[str]:
    while not answering.done():
        yield ": working\n\n"
        await asyncio.wait([answering], timeout=KEEP_ALIVE_SECONDS)
    try:
        chunks = list(chat.chunks(answering.result()))
    except Exception as error:
        chunks = [HttpError.of(error).body]
    for data in (*map(json.dumps, chunks), "[DONE]"):
        yield f"data: {data}\n\n"


async def _body(request: Request, shape: type[S]) -> S:
    """A form cannot send JSON, and a script elsewhere cannot without the browser's asking."""
    if (
        request.headers.get("content-type", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        raise HttpError(415, "not_json", "Send the header Content-Type: application/json.")
    too_large = HttpError(413, "body_too_large", f"A body has at most {MAX_BODY_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for part in request.stream():
                body += part
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HttpError(
            408, "body_incomplete", f"The body did not come in {BODY_SECONDS} s."
        ) from None
    return shape.model_validate_json(body)
