"""A run's page, and the steps that open in it."""

import time
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assay.core.errors import UsageError
from assay.server.service import SolveService
from assay.server.viewer.changes import changes
from assay.server.viewer.feedback import feedback_part
from assay.server.viewer.list_pages import members_part
from assay.server.viewer.pages import LARGEST, number_in, page, reading
from assay.server.viewer.report_pages import reports_part
from assay.server.viewer.tree import tree_of
from assay.store import runs
from assay.store.database import Database
from assay.store.runs import RunRecord
from assay.strategies.panel.review import Insight
from assay.strategies.panel.view import View

STEPS_A_PAGE = 500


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


def run_routes(service: SolveService) -> list[Route]:
    return [
        Route("/runs/{run}", reading(service, _run)),
        Route("/runs/{run}/steps/{seq:int}", reading(service, _step)),
    ]


def _run(request: Request, database: Database) -> Response:
    record = runs.find_run(database, request.path_params["run"])
    start = int(number_in(request, "from") or 0)
    steps = runs.run_steps(database, record.id, start, STEPS_A_PAGE + 1, inputs=False)
    steps, rest = steps[:STEPS_A_PAGE], steps[STEPS_A_PAGE:]
    outcome = _outcome(database, record)
    details = outcome["details"] if outcome else {}
    now = time.time() if record.status == "running" else 0
    ends = [each.finished_at or max(now, each.started_at) for each in steps]
    return page(
        "run.html",
        run=record,
        outcome=outcome,
        clusters=_shaped(details, "clusters", _CLUSTERS),
        rounds=_shaped(details, "rounds", _ROUNDS),
        # Until it ends, a request in flight cannot be told from a lost one.
        usage=replace(record.usage, lost_calls=0) if now else record.usage,
        changes=changes,
        **feedback_part(request, database, record),
        **reports_part(database, record),
        tree=tree_of(steps),
        began=min((each.started_at for each in steps), default=0),
        ended=max(ends, default=0),
        start=start,
        following=rest[0].seq if rest else None,
        **members_part(request, database, record),
    )


def _step(request: Request, database: Database) -> Response:
    record = runs.find_run(database, request.path_params["run"])
    seq = request.path_params["seq"]
    found = runs.run_steps(database, record.id, min(seq, LARGEST), 1)
    if not found or found[0].seq != seq:
        raise UsageError(f"Run {record.id} has no such step.")
    return page("step.html", step=found[0])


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
