"""The Memory page."""

import asyncio
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assay.core.errors import AssayError, UsageError
from assay.learning.memory import Memory
from assay.learning.remembering import memory_of
from assay.memory.browsing import (
    ENTRY_KINDS,
    EntryPage,
    contains,
    listed_entries,
    matching_entries,
)
from assay.memory.entries import Entry
from assay.server.service import SolveService
from assay.server.viewer.address import Address
from assay.server.viewer.pages import failure, number_in, page
from assay.store.database import open_database

ENTRIES_A_PAGE = 50
NEAREST = 10


def memory_routes(service: SolveService) -> list[Route]:
    async def memory_page(request: Request) -> Response:
        try:
            return page("memory.html", address=Address(request), **await _values(service, request))
        except AssayError as error:
            return failure(error)

    return [Route("/memory", memory_page)]


async def _values(service: SolveService, request: Request) -> dict[str, Any]:
    given = request.query_params
    query, kind = given.get("q", "").strip(), given.get("kind", "")
    if kind and kind not in ENTRY_KINDS:
        raise UsageError(f"In the address, kind should be one of {', '.join(ENTRY_KINDS)}.")
    memory = await asyncio.to_thread(memory_of, service.settings, given.get("namespace"))
    status = await memory.status()

    def read(number: int) -> EntryPage:
        wanted = range((number - 1) * ENTRIES_A_PAGE, number * ENTRIES_A_PAGE)
        with open_database(service.settings.store) as database:
            if query:
                return matching_entries(database, memory.namespace, query, kind, wanted)
            counts = {each: status[f"{each}s"] for each in ENTRY_KINDS}
            return listed_entries(database, memory.namespace, counts, kind, wanted)

    number = int(number_in(request, "page") or 1) or 1
    found = await asyncio.to_thread(read, number)
    total = found.counts[kind] if kind else sum(found.counts.values())
    if number > (pages := max(-(-total // ENTRIES_A_PAGE), 1)):
        found = await asyncio.to_thread(read, number := pages)
    return {
        "status": status,
        "query": query,
        "kind": kind,
        "found": found,
        "total": total,
        "before": (number - 1) * ENTRIES_A_PAGE,
        "number": number,
        "pages": pages,
        "nearest": await _nearest(memory, query, kind) if query and number == pages else [],
    }


async def _nearest(memory: Memory, query: str, kind: str) -> list[Entry]:
    """What recall finds for the query, apart from the entries that contain it."""
    hits = [each for each in await memory.search(query, 5 * NEAREST) if kind in ("", each.kind)]
    entries = [await memory.get(each.id) for each in hits]
    return [each for each in entries if not contains(each.model_dump(mode="json"), query)][:NEAREST]
