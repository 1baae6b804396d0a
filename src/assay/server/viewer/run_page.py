"""A run's page, the steps that open in it, and the version by which it knows when it is stale."""

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from assay.core.errors import UsageError
from assay.server.service import SolveService
from assay.server.viewer.address import Address
from assay.server.viewer.asking import resume_part
from assay.server.viewer.feedback import feedback_part
from assay.server.viewer.list_pages import members_part
from assay.server.viewer.outcomes import outcome_part
from assay.server.viewer.pages import LARGEST, page, reading
from assay.server.viewer.report_pages import reports_part
from assay.server.viewer.step_list import standing, steps_part
from assay.store import runs
from assay.store.database import Database
from assay.store.liveness import is_here
from assay.store.run_state import find_state, state_of


def run_routes(service: SolveService) -> list[Route]:
    def run(request: Request, database: Database) -> Response:
        # Read first, so that a change while the page is made gives it an old version.
        state = find_state(database, request.path_params["run"])
        record = runs.find_run(database, state.run_id)
        return page(
            "run.html",
            run=record,
            state=state,
            is_elsewhere=not is_here(state.host),
            here=Address(request),
            **outcome_part(request, database, record),
            **resume_part(service, record),
            **feedback_part(request, database, record),
            **reports_part(database, record),
            **members_part(request, database, record),
            **steps_part(request, database, record.id, state.live_epoch),
        )

    return [
        Route("/runs/{run}", reading(service, run)),
        Route("/runs/{run}/version", reading(service, _version)),
        Route("/runs/{run}/steps/{seq:int}", reading(service, _step)),
    ]


def _version(request: Request, database: Database) -> Response:
    state = state_of(database, request.path_params["run"])
    return PlainTextResponse(state.version if state else "", headers={"cache-control": "no-store"})


def _step(request: Request, database: Database) -> Response:
    state, seq = find_state(database, request.path_params["run"]), request.path_params["seq"]
    found = runs.run_steps(database, state.run_id, min(seq, LARGEST), 1)
    if not found or found[0].seq != seq:
        raise UsageError(f"Run {state.run_id} has no such step.")
    word, output = standing(found[0], state.live_epoch)
    return page("step.html", step=found[0], word=word, output=output)
