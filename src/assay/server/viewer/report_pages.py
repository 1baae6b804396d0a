"""The reports of a comparison or a tuning, and what the job's page shows of them."""

import re
from dataclasses import dataclass
from html import unescape
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assay.core.errors import UsageError
from assay.learning.labels import drift_with
from assay.reporting.summary import ReportSummary
from assay.server.service import SolveService
from assay.server.viewer.history_plot import history_of
from assay.server.viewer.pages import LARGEST, html, reading
from assay.store import runs
from assay.store.database import Database
from assay.store.reports import StoredReport, list_reports, read_report, reports_of_tagged_jobs
from assay.store.runs import RunRecord
from assay.store.tags import tags_of

_NO_SCRIPT = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
_CONCLUSION = re.compile(r'<p class="advice">([^<]*)</p>')


@dataclass(frozen=True)
class ListedReport:
    """One of a job's reports. If its policy `has_drifted`, its promise no longer holds."""

    stored: StoredReport
    summary: ReportSummary
    has_drifted: bool


def report_routes(service: SolveService) -> list[Route]:
    return [
        Route("/runs/{run}/report", reading(service, _report)),
        Route("/runs/{run}/reports/{number:int}", reading(service, _report)),
    ]


def reports_part(database: Database, record: RunRecord) -> dict[str, Any]:
    """The values of `reports.html`, in a run's page."""
    reports = [_listed(database, each) for each in list_reports(database, record.id)]
    is_tagged = reports and tags_of(record.meta)
    history = history_of(record.id, reports_of_tagged_jobs(database)) if is_tagged else None
    return {"reports": reports, "history": history}


def _listed(database: Database, stored: StoredReport) -> ListedReport:
    """Of a report from another release, only the conclusions in its page can be shown."""
    if (summary := ReportSummary.of(stored.summary)) is None:
        page = read_report(database, stored.job, stored.number) or ""
        summary = ReportSummary(conclusions=list(map(unescape, _CONCLUSION.findall(page))))
    drift = drift_with(database, summary.policy) if summary.policy else None
    return ListedReport(stored, summary, bool(drift and drift.detected))


def _report(request: Request, database: Database) -> Response:
    record = runs.find_run(database, request.path_params["run"])
    number = request.path_params.get("number")
    if (report := read_report(database, record.id, number and min(number, LARGEST))) is None:
        raise UsageError(f"Run {record.id} has no {'report' if number is None else 'such report'}.")
    return html(report, _NO_SCRIPT)
