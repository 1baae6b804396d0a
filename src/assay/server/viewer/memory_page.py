"""The Memory page."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assay.core.errors import AssayError
from assay.learning.remembering import memory_of
from assay.server.service import SolveService
from assay.server.viewer.pages import failure, page

ENTRIES_SHOWN = 100


def memory_routes(service: SolveService) -> list[Route]:
    async def memory_page(request: Request) -> Response:
        query = request.query_params.get("q", "").strip()
        try:
            namespace = request.query_params.get("namespace")
            memory = await asyncio.to_thread(memory_of, service.settings, namespace)
            if query:
                entries = [await memory.get(each.id) for each in await memory.search(query, 20)]
            else:
                kinds = "lesson", "note", "example"
                entries = [e for each in kinds for e in await memory.entries(each, ENTRIES_SHOWN)]
            status = await memory.status()
        except AssayError as error:
            return failure(error)
        return page("memory.html", status=status, entries=entries, query=query)

    return [Route("/memory", memory_page)]
