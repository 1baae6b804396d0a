"""Start a run from the viewer."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assay.core.task import Kind
from assay.runtime.launch import new_run_id
from assay.server.bodies import read_body
from assay.server.faults import HttpError, as_json
from assay.server.fields import Strict
from assay.server.queue import Queue
from assay.server.service import SolveRequest, SolveService


class _Question(Strict):
    """The body of a request to `/ask`."""

    question: str
    strategy: str = "auto"
    type: Kind | None = None


def asking_routes(service: SolveService, queue: Queue) -> list[Route]:
    async def ask(request: Request) -> Response:
        """It replies once the run has started, which then goes on by itself."""
        try:
            asked, run_id, started = (
                await read_body(request, _Question),
                new_run_id(),
                asyncio.Event(),
            )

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

    return [Route("/ask", ask, methods=["POST"])]
