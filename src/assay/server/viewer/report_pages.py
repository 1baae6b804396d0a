"""The reports of a comparison or a tuning."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assay.core.errors import UsageError
from assay.server.service import SolveService
from assay.server.viewer.pages import html, reading
from assay.store import runs
from assay.store.database import Database
from assay.store.reports import list_reports, read_report
from assay.store.runs import RunRecord

_NO_SCRIPT = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


def report_routes(service: SolveService) -> list[Route]:
    return [Route("/runs/{run}/report", reading(service, _report))]


def reports_part(database: Database, record: RunRecord) -> dict[str, Any]:
    """The values of `reports.html`, in a run's page."""
    return {"has_report": bool(list_reports(database, record.id))}


def _report(request: Request, database: Database) -> Response:
    record = runs.find_run(database, request.path_params["run"])
    if (report := read_report(database, record.id)) is None:
        raise UsageError(f"Run {record.id} has no report.")
    return html(report, _NO_SCRIPT)
