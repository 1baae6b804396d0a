"""The list of runs, and that of a job's members."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assay.core.task import KINDS
from assay.server.service import SolveService
from assay.server.viewer.pages import number_in, page, reading
from assay.store import runs
from assay.store.database import Database
from assay.store.runs import RunRecord

RUNS_A_PAGE = 50


def list_routes(service: SolveService) -> list[Route]:
    def home(request: Request, database: Database) -> Response:
        listed = _listing(request, database, None)
        return page("home.html", strategies=service.names, kinds=KINDS, **listed)

    return [Route("/", reading(service, home))]


def members_part(request: Request, database: Database, record: RunRecord) -> dict[str, Any]:
    """The values of `members.html`, in a run's page."""
    return _listing(request, database, record.id)


def _listing(request: Request, database: Database, job: str | None) -> dict[str, Any]:
    found = runs.list_runs(database, RUNS_A_PAGE + 1, job, number_in(request, "before", 1e12))
    shown = found[:RUNS_A_PAGE]
    older = shown[-1].created_at if len(found) > RUNS_A_PAGE else None
    return {"listed": shown, "older": older}
