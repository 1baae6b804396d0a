"""The server's routes. A caller that hangs up cancels its run."""

import re
from dataclasses import asdict
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from assay.kernel.cancelling import cancel_when
from assay.learning.feedback import give_feedback
from assay.server.bodies import read_body
from assay.server.chat import Chat
from assay.server.faults import HttpError, as_json
from assay.server.fields import ApiRequest, Strict
from assay.server.guard import OPEN, Guard
from assay.server.queue import Queue
from assay.server.responses import ResponsesRequest
from assay.server.service import SolveService
from assay.server.viewer.routes import viewer_routes
from assay.server.visit import Visit


class _Feedback(Strict, coerce_numbers_to_str=True):
    """The body of a request to `/v1/feedback`."""

    run_id: str
    correct: bool | None = None
    answer: str | None = None
    question: str | None = None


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
            said = await read_body(request, _Feedback)
            run_id = re.sub("^(chatcmpl-|resp_|msg_)", "", said.run_id)
            taught = await give_feedback(
                service.settings, run_id, said.correct, said.answer, said.question
            )
            return as_json(asdict(taught))
        except Exception as error:
            return HttpError.of(error).response()

    routes = [
        *viewer_routes(service, queue),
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
                asked = await read_body(Request(scope, receive), self._shape)
                visit = Visit(asked, self._service, self._queue)
                # Once the body is read, the only message left to receive is the hang-up.
                await cancel_when(receive(), visit.reply(scope, receive, send))
        except Exception as error:
            await HttpError.of(error).response()(scope, receive, send)
