"""The server's routes. A caller that hangs up cancels its run."""

import asyncio
import re
from dataclasses import asdict
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from assay.core.task import Kind
from assay.kernel.cancelling import cancel_when
from assay.learning.feedback import give_feedback
from assay.runtime.launch import new_run_id
from assay.server.chat import Chat
from assay.server.faults import HttpError, as_json
from assay.server.fields import ApiRequest, Strict
from assay.server.guard import OPEN, Guard
from assay.server.queue import Queue
from assay.server.responses import ResponsesRequest
from assay.server.service import SolveRequest, SolveService
from assay.server.uploads import bytes_beside_files
from assay.server.viewer.pages import viewer_routes
from assay.server.visit import Visit

S = TypeVar("S", bound=Strict)

MAX_BODY_BYTES = 2**20
MAX_BYTES_WITH_FILES = 32 * 2**20
BODY_SECONDS = 30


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
            run_id = re.sub("^(chatcmpl-|resp_|msg_)", "", said.run_id)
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
        Route("/v1/chat/completions", _Answering(Chat, service, queue), methods=["POST"]),
        Route("/v1/responses", _Answering(ResponsesRequest, service, queue), methods=["POST"]),
        Route("/v1/feedback", feedback, methods=["POST"]),
    ]
    handlers: Any = {HTTPException: lambda _, error: HttpError.of(error).response()}
    return Guard(Starlette(routes=routes, exception_handlers=handlers), key)


class _Answering:
    """The endpoint for one of OpenAI's formats."""

    def __init__(self, shape: type[ApiRequest], service: SolveService, queue: Queue) -> None:
        self._shape, self._service, self._queue = shape, service, queue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with self._queue.place():
                asked = await _body(Request(scope, receive), self._shape)
                visit = Visit(asked, self._service, self._queue)
                # Once the body is read, the only message left to receive is the hang-up.
                await cancel_when(receive(), visit.reply(scope, receive, send))
        except Exception as error:
            await HttpError.of(error).response()(scope, receive, send)


async def _body(request: Request, shape: type[S]) -> S:
    """A form cannot send JSON, and a script elsewhere cannot without the browser's asking."""
    if (
        request.headers.get("content-type", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        raise HttpError(415, "not_json", "Send the header Content-Type: application/json.")
    most = MAX_BYTES_WITH_FILES if issubclass(shape, ApiRequest) else MAX_BODY_BYTES
    more = f", or {most:,} with pictures and files in base64" * (most > MAX_BODY_BYTES)
    why = f"A body has at most {MAX_BODY_BYTES:,} bytes{more}."
    too_large = HttpError(413, "body_too_large", why)
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for part in request.stream():
                body += part
                if len(body) > most:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HttpError(
            408, "body_incomplete", f"The body did not come in {BODY_SECONDS} s."
        ) from None
    if len(body) > MAX_BODY_BYTES and bytes_beside_files(body) > MAX_BODY_BYTES:
        raise too_large
    return shape.model_validate_json(body)
