"""The list of runs, and a job's list of its rows or its members."""

from collections.abc import Collection
from functools import partial
from typing import Any
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assay.core.errors import UsageError
from assay.core.task import KINDS
from assay.learning.labels import drift_with
from assay.server.service import SolveService
from assay.server.viewer.measured_error import MeasuredError
from assay.server.viewer.pages import number_in, page, reading
from assay.store.database import Database
from assay.store.listing import (
    ROW_SORTS,
    RUN_SORTS,
    ListQuery,
    listed_rows,
    listed_runs,
    row_counts,
)
from assay.store.queues import STATUSES, queue_progress
from assay.store.rows import ANSWERED, row_with_status
from assay.store.runs import JOBS, RunRecord
from assay.store.tags import tags_of

MAX_SEARCH_CHARS = 200


def list_routes(service: SolveService) -> list[Route]:
    def home(request: Request, database: Database) -> Response:
        return page("home.html", strategies=service.names, kinds=KINDS, **_runs(request, database))

    return [Route("/", reading(service, home))]


def members_part(request: Request, database: Database, record: RunRecord) -> dict[str, Any]:
    """The values of `members.html`, in a run's page."""
    if not record.setup:
        is_job = record.meta["name"] in JOBS and not record.job
        return _runs(request, database, record.id) if is_job else {}
    listing = listed_rows(database, record.id, _query(request, ROW_SORTS, "row"))
    size = sum(row_counts(database, record.id).values()) if listing.query.search else listing.size
    queues = {each: queue_progress(database, record.id, each) for each in STATUSES}
    answered = row_with_status(database, record.id, ANSWERED)
    policy = answered.data.policy if answered else None
    return {
        "listing": listing,
        "list_link": partial(_link, request),
        "unlisted": record.setup["rows"] - size,
        "queues": queues,
        "measured": MeasuredError.of(queues["audit"]),
        "allowed_error": _allowed_error(policy or {}),
        "drift": drift_with(database, policy["id"]) if policy and policy.get("id") else None,
    }


def _allowed_error(policy: dict[str, Any]) -> float | None:
    """None unless its promise is about how many whole answers are wrong."""
    if "match" in policy or "of" in policy or policy.get("max_error") is None:
        return None
    return float(policy["max_error"])


def _runs(request: Request, database: Database, job: str | None = None) -> dict[str, Any]:
    listing = listed_runs(database, job, _query(request, RUN_SORTS, "-started"))
    return {
        "listing": listing,
        "list_link": partial(_link, request),
        "row_counts": {
            each.id: row_counts(database, each.id) for each in listing.items if each.setup
        },
        "tags_of": tags_of,
    }


def _query(request: Request, sorts: Collection[str], usual: str) -> ListQuery:
    asked = request.query_params
    if (sort := asked.get("sort") or usual).removeprefix("-") not in sorts:
        raise UsageError(f"In the address, sort should be one of {', '.join(sorts)}.")
    if len(search := asked.get("q", "").strip()) > MAX_SEARCH_CHARS:
        raise UsageError(f"A search has at most {MAX_SEARCH_CHARS} characters.")
    return ListQuery(
        sort=sort.removeprefix("-"),
        descending=sort.startswith("-"),
        status="".join(filter(str.isprintable, asked.get("status", ""))),
        search=search,
        page=max(int(number_in(request, "page", 10**7) or 1), 1),
    )


def _link(request: Request, **changes: object) -> str:
    """To the same list with these changes, from its first page unless one is named."""
    asked = {name: request.query_params.get(name) for name in ("status", "q", "sort")} | changes
    return f"?{urlencode({name: value for name, value in asked.items() if value})}"
