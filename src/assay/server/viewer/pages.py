"""The viewer's routes. They only read, and every value is escaped."""

import asyncio
import json
import time
from dataclasses import replace
from datetime import datetime
from typing import Any

import jinja2
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from assay.core import describe
from assay.core.errors import AssayError, UsageError
from assay.core.task import KINDS
from assay.learning.remembering import memory_of
from assay.server.service import SolveService
from assay.server.viewer.changes import changes
from assay.server.viewer.tree import tree_of
from assay.store import runs
from assay.store.database import Database, open_database
from assay.store.runs import RunRecord
from assay.strategies.panel.review import Insight
from assay.strategies.panel.view import View

RUNS_A_PAGE = 50
STEPS_A_PAGE = 500
ENTRIES_SHOWN = 100
CASES_SHOWN = 20

_LARGEST = 2**31 - 1  # of a step's number
_OURS_ONLY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
_NO_SCRIPT = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


class _Cluster(BaseModel):
    """A group of equal answers, as an outcome's `details` list it."""

    answer: str
    votes: int


class _Round(BaseModel):
    """A panel's round, as an outcome's `details` list it."""

    round: int
    model: str
    answer: str
    passed: bool | None
    feedback: str
    confidence: float | None
    entropy: float | None
    decision: str | None
    views: list[View]
    insight: Insight | None


_CLUSTERS, _ROUNDS = TypeAdapter(list[_Cluster]), TypeAdapter(list[_Round])


def viewer_routes(service: SolveService) -> list[BaseRoute]:
    pages = _Pages(service)
    return [
        Route("/", pages.reading(pages.home)),
        Route("/runs/{run}", pages.reading(pages.run)),
        Route("/runs/{run}/steps/{seq:int}", pages.reading(pages.step)),
        Route("/runs/{run}/report", pages.reading(pages.report)),
        Route("/memory", pages.memory),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]


class _Pages:
    """The viewer's pages, with one method for each."""

    def __init__(self, service: SolveService) -> None:
        self._service = service
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.globals |= {"describe": describe, "changes": changes}
        self._templates.filters |= {"when": _when, "json": _json, "seconds": _seconds}

    def reading(self, page: Any) -> Any:
        def endpoint(request: Request) -> Response:
            try:
                with open_database(self._service.settings.store) as database:
                    response: Response = page(request, database)
            except AssayError as error:
                return self._failure(error)
            return response

        return endpoint

    def home(self, request: Request, database: Database) -> Response:
        listed = _listing(request, database, None)
        return self._page("home.html", strategies=self._service.names, kinds=KINDS, **listed)

    def run(self, request: Request, database: Database) -> Response:
        record = runs.find_run(database, request.path_params["run"])
        start = int(_number(request, "from") or 0)
        steps = runs.run_steps(database, record.id, start, STEPS_A_PAGE + 1, inputs=False)
        steps, rest = steps[:STEPS_A_PAGE], steps[STEPS_A_PAGE:]
        outcome = _outcome(database, record)
        details = outcome["details"] if outcome else {}
        cases = {each["key"]: each for each in runs.run_outputs(database, record.id, "case")}
        now = time.time() if record.status == "running" else 0
        ends = [each.finished_at or max(now, each.started_at) for each in steps]
        return self._page(
            "run.html",
            run=record,
            outcome=outcome,
            clusters=_shaped(details, "clusters", _CLUSTERS),
            rounds=_shaped(details, "rounds", _ROUNDS),
            # Until it ends, a request in flight cannot be told from a lost one.
            usage=replace(record.usage, lost_calls=0) if now else record.usage,
            cases=list(cases.values())[:CASES_SHOWN],
            has_report=runs.has_report(database, record.id),
            tree=tree_of(steps),
            began=min((each.started_at for each in steps), default=0),
            ended=max(ends, default=0),
            start=start,
            following=rest[0].seq if rest else None,
            **_listing(request, database, record.id),
        )

    def step(self, request: Request, database: Database) -> Response:
        record = runs.find_run(database, request.path_params["run"])
        seq = request.path_params["seq"]
        found = runs.run_steps(database, record.id, min(seq, _LARGEST), 1)
        if not found or found[0].seq != seq:
            raise UsageError(f"Run {record.id} has no such step.")
        return self._page("step.html", step=found[0])

    def report(self, request: Request, database: Database) -> Response:
        record = runs.find_run(database, request.path_params["run"])
        if (report := runs.read_report(database, record.id)) is None:
            raise UsageError(f"Run {record.id} has no report.")
        return _html(report, _NO_SCRIPT)

    async def memory(self, request: Request) -> Response:
        query = request.query_params.get("q", "").strip()
        try:
            namespace = request.query_params.get("namespace")
            memory = await asyncio.to_thread(memory_of, self._service.settings, namespace)
            if query:
                entries = [await memory.get(each.id) for each in await memory.search(query, 20)]
            else:
                kinds = "lesson", "note", "example"
                entries = [e for each in kinds for e in await memory.entries(each, ENTRIES_SHOWN)]
            status = await memory.status()
        except AssayError as error:
            return self._failure(error)
        return self._page("memory.html", status=status, entries=entries, query=query)

    def _failure(self, error: AssayError) -> Response:
        response = self._page("failure.html", message=str(error))
        response.status_code = 404 if isinstance(error, UsageError) else 503
        return response

    def _page(self, name: str, **values: Any) -> Response:
        return _html(self._templates.get_template(name).render(values), _OURS_ONLY)


def _html(page: str, allowed: str) -> Response:
    headers = {"content-security-policy": allowed, "cache-control": "no-store"}
    return HTMLResponse(describe.printable(page), headers=headers)


def _listing(request: Request, database: Database, job: str | None) -> dict[str, Any]:
    found = runs.list_runs(database, RUNS_A_PAGE + 1, job, _number(request, "before", 1e12))
    shown = found[:RUNS_A_PAGE]
    older = shown[-1].created_at if len(found) > RUNS_A_PAGE else None
    return {"listed": shown, "older": older}


def _outcome(database: Database, record: RunRecord) -> dict[str, Any] | None:
    """That of a `solve`, or a member's latest."""
    answered = record.job and record.result and not record.error
    trials = runs.run_outputs(database, record.id, "trial") if answered else []
    return trials[-1]["outcome"] if trials else record.outcome


def _shaped(details: dict[str, Any], name: str, shape: TypeAdapter[Any]) -> Any:
    """A user's own strategy can put anything under that name."""
    try:
        return shape.validate_python(details.get(name))
    except ValidationError:
        return []


def _number(request: Request, name: str, most: float = _LARGEST) -> float | None:
    try:
        if (text := request.query_params.get(name)) is None or 0 <= float(text) <= most:
            return None if text is None else float(text)
    except ValueError:
        pass
    raise UsageError(f"In the address, {name} should be a number from 0 to {most:,.0f}.")


def _when(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}"


def _json(data: Any) -> str:
    return data if isinstance(data, str) else json.dumps(data, indent=2, ensure_ascii=False)


def _seconds(value: float) -> str:
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:,.1f} s"
