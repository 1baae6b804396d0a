"""The forms on a run's page in which a person says whether each answer was right."""

import asyncio
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assay.core.errors import UsageError
from assay.learning.feedback import feedback_on
from assay.learning.given_answers import GivenAnswer, answers_of_run
from assay.server.bodies import read_body
from assay.server.faults import HttpError, as_json
from assay.server.fields import Strict
from assay.server.service import SolveService
from assay.server.viewer.pages import number_in
from assay.store.database import Database, open_database
from assay.store.labels import KeptLabel, labels_of_run
from assay.store.rows import row_of_run
from assay.store.runs import RunRecord, find_run

ANSWERS_A_PAGE = 50


class _AnswerVerdict(Strict):
    """A verdict on the answer with this `key` and `digest`."""

    key: str = ""
    digest: str
    correct: bool | None = None
    answer: str | None = None


def feedback_routes(service: SolveService) -> list[Route]:
    def find(run: str, said: _AnswerVerdict) -> GivenAnswer:
        with open_database(service.settings.store) as database:
            answers = answers_of_run(database, find_run(database, run))
        for each in answers:
            if (each.key, each.digest) == (said.key, said.digest):
                return each
        raise UsageError("The run has answered this anew. Load the page again.")

    async def verdict(request: Request) -> Response:
        try:
            said = await read_body(request, _AnswerVerdict)
            given = await asyncio.to_thread(find, request.path_params["run"], said)
            correct = said.correct
            if correct is None and said.answer:  # to type another answer says that this is wrong
                correct = await given.case.agrees_with(said.answer) is True
            learned = await feedback_on(service.settings, given, correct, said.answer, "picked")
            with open_database(service.settings.store) as database:
                labels = await asyncio.to_thread(labels_of_run, database, given.run_id)
            label = labels[given.key]
            taken_back = " Its earlier lesson is taken back." * bool(learned.withdrawn)
            shown = {
                "correct": label.correct,
                "answer": None if label.correct else label.data.right,
            }
            return as_json(shown | {"said": _in_words(label, given) + taken_back})
        except Exception as error:
            return HttpError.of(error).response()

    return [Route("/runs/{run}/verdict", verdict, methods=["POST"])]


def feedback_part(request: Request, database: Database, record: RunRecord) -> dict[str, Any]:
    """The values of `feedback.html`, in a run's page."""
    answers = [] if record.status == "running" else answers_of_run(database, record)
    labels, start = labels_of_run(database, record.id), int(number_in(request, "answers") or 0)
    forms = [
        (
            each,
            label if label and label.answer_digest == each.digest else None,
            _in_words(label, each),
        )
        for each in answers[start : start + ANSWERS_A_PAGE]
        for label in [labels.get(each.key)]
    ]
    return {
        "feedback": {"forms": forms, "start": start, "size": len(answers), "step": ANSWERS_A_PAGE},
        "batch_row": record.job and row_of_run(database, record.id),
    }


def _in_words(label: KeptLabel | None, given: GivenAnswer) -> str:
    if label is None:
        return ""
    if label.answer_digest != given.digest:
        return f"Another answer to this question was {label.in_words}."
    lesson = ", with a lesson" * bool(label.data.lesson)
    return f"Recorded as {'right' if label.correct else 'wrong'}{lesson}."
