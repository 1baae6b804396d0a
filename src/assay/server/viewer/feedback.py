"""The forms in which a person says whether an answer was right."""

from typing import Any

from starlette.requests import Request

from assay.store import runs
from assay.store.database import Database
from assay.store.runs import RunRecord

CASES_SHOWN = 20


def feedback_part(request: Request, database: Database, record: RunRecord) -> dict[str, Any]:
    """The values of `feedback.html`, in a run's page."""
    cases = {each["key"]: each for each in runs.run_outputs(database, record.id, "case")}
    return {"cases": list(cases.values())[:CASES_SHOWN]}
