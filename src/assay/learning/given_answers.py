"""Find the answers that a person can give a verdict on: those of a run, or of a batch's row."""

import re
from dataclasses import dataclass
from typing import Any

from assay.answers.label import LabelAnswer
from assay.answers.record.record import RecordAnswer
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.loose_json import dumped
from assay.core.task import KINDS
from assay.memory.case import Case, kept
from assay.store.database import Database
from assay.store.labels import OF_A_ROW
from assay.store.rows import ANSWERED, AskedColumns, ListedRow, row_of_run
from assay.store.runs import JOBS, SAMPLED, RunRecord, find_run
from assay.store.unanswered import steps_of_kind

_CUT = re.compile(r"^\[\d+ lines left out\]$| \[\.\.\.\] | \[\d+ times\]$", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class GivenAnswer:
    """An answer, which its run and its `key` name. `text` is all of it, where that was kept."""

    run_id: str
    key: str
    job: str | None
    digest: str
    case: Case
    asked: AskedColumns | None
    text: str | None
    draw: int | None = None

    @property
    def task(self) -> str:
        return digest_of(self.case.template, self.case.typed, self.case.kind == "code")

    @property
    def as_gold(self) -> str | None:
        """What a data set would hold if it is right. None if nothing can be read from it."""
        answers = self.case.answer_type
        reading = answers.read(text := self.text or self.case.answer)
        if isinstance(answers, LabelAnswer):
            return reading.short
        if isinstance(answers, RecordAnswer):
            return dumped(answers.data_in(text)) if reading.found == "value" else None
        short = None if self.case.kind == "code" else reading.short
        return short or (self.text or "").strip() or None


def answers_of_run(database: Database, record: RunRecord) -> list[GivenAnswer]:
    """The latest to each question. The arms of a comparison may each have given their own."""
    if record.job and (row := row_of_run(database, record.id)):
        return [answer_of_row(database, row)]
    if record.verdict == SAMPLED:
        return []
    found: dict[Any, GivenAnswer] = {}
    for step in steps_of_kind(database, record.id, "case"):
        case, whole = Case.model_validate(step.output), step.input or {}
        question = whole.get("question") or _if_whole(case.own_text or case.question)
        asked = question and AskedColumns(
            text=question,
            template=case.template,
            columns={} if case.kind == "general" else {"type": case.kind},
            files=[f"sha256:{each}" for each in case.files],
        )
        found.pop(name := (case.key, record.job and case.answer), None)
        found[name] = GivenAnswer(
            run_id=record.id,
            key=case.key,
            job=record.job,
            digest=digest_of(case.answer),
            case=case,
            asked=asked or None,
            text=whole.get("answer") or (case.answer if case.typed else _if_whole(case.answer)),
        )
    return list(found.values())


def answer_of_row(database: Database, row: ListedRow) -> GivenAnswer:
    """A row that ended in an error has no answer, and can be given the right one all the same."""
    if not row.run_id:
        raise UsageError(f"Row {row.number:,} is {row.status}, so there is nothing to label.")
    data, setup = row.data, find_run(database, row.job).setup or {}
    steps = steps_of_kind(database, row.run_id, "case")
    cases = (Case.model_validate(each.output) for each in reversed(steps))
    same = (it for it in cases if kept(it.answer) == kept(data.answer) and it.policy == data.policy)
    case = next(same, None) or Case(
        key=digest_of(row.run_id),
        question=kept(data.asked.text),
        kind=kind if (kind := data.asked.columns.get("type")) in KINDS else setup["kind"],
        strategy="unknown",
        namespace=None,
        answer=data.answer,
        confidence=row.confidence,
        tries=[],
        lessons=[],
        withheld=False,
        policy=data.policy,
        answered=row.status in ANSWERED,
        typed=setup["typed"],
        template=data.asked.template,
        own_text=kept(data.asked.text) if data.asked.template else "",
    )
    return GivenAnswer(
        run_id=row.run_id,
        key=OF_A_ROW,
        job=row.job,
        digest=row.answer_digest,
        case=case,
        asked=data.asked,
        text=data.answer,
        draw=row.draw,
    )


def answer_to(database: Database, prefix: str, question: str | None) -> GivenAnswer:
    """That of the run whose id starts so. If it has several, words of the `question` pick one."""
    record = find_run(database, prefix)
    if record.meta["name"] in JOBS and not record.job:
        raise UsageError(
            f"Run {record.id} holds a run for each answer. Give that run_id, from the output "
            f"or from: assay runs list {record.id}"
        )
    latest = {each.key: each for each in answers_of_run(database, record)}.values()
    found = [it for it in latest if question is None or question.strip() in it.case.question]
    if not found:
        what = "answer from solve" if question is None else "answer to that question"
        raise UsageError(f"Run {record.id} has no {what}, so there is nothing to give feedback on.")
    exact = [it for it in found if question and question.strip() == it.case.question.strip()]
    if len(exact or found) > 1:
        raise UsageError(
            f"Run {record.id} answered {len(found)} such questions. Give words of one with "
            "--question."
        )
    return (exact or found)[0]


def _if_whole(text: str) -> str | None:
    """Older releases kept only a shortened form of a long text."""
    return None if _CUT.search(text) else text
