"""The built-in graders, which go by a question's hidden check or its gold answer."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from assay.answers.base import AnswerType, Graded, Reading, Same
from assay.answers.choose import type_for, without_key
from assay.answers.keyed import KeyFailed
from assay.answers.names import may_be_one_name
from assay.answers.record.record import RecordAnswer
from assay.answers.record.shape import names_in
from assay.answers.short import ShortAnswer, stated_answer
from assay.answers.short.grading import MATCHERS
from assay.core.condense import condense
from assay.core.digest import digest_of
from assay.core.errors import RequestError, UsageError
from assay.core.fences import extract_code
from assay.core.loose_json import as_json
from assay.core.task import TaskOptions
from assay.data.gold import gold_text, is_record, listed_in
from assay.data.question import Question
from assay.evaluation.grader import Grader, Mark
from assay.verifiers import Judge, function

FIELDS = "fields"
NAMES = (*MATCHERS, FIELDS, "tests")

JUDGE_FAILED = " The judge failed: "
_UNREAD = "No final answer was found."
_UNDECIDED = "Its answer differs from the gold, and may or may not mean the same."
_JUDGED_CHARS = 4000


class GoldGrader(Grader):
    """`auto` and `fields` go by the type of the answer. The others read it in their own way."""

    def __init__(self, text: str) -> None:
        """`fields:a,b` counts only those fields."""
        super().__init__(text)
        self._way, _, only = text.partition(":")
        self.by_field = self._way == FIELDS
        self._only = [each.strip() for each in only.split(",") if each.strip()]

    def prepare(self, questions: Sequence[Question], options: TaskOptions) -> None:
        check = getattr(options, "verifier", None)
        self._options, self._checked = options, getattr(check, "output_schema", None)
        self._questions = [each for each in questions if not self._checks(each)]
        self._records = without_key(type_for(options, "", self._checked or {}))
        golds = [it for each in self._questions for it in self._accepted(each)]
        if isinstance(self._records, RecordAnswer):
            self._records.expect(golds)
            self._counted = [self._records.shape.find(each) for each in self._only]
            for name, names in zip(self._only, self._counted, strict=True):
                if names not in self._records.labelled:
                    raise UsageError(f"No gold answer has the field {name!r}, so it has no grade.")
        # Gold answers that mostly repeat are classes, and one class is not another in other words.
        distinct = set(map(plain, golds))
        self._classes = distinct if 2 * len(distinct) <= len(self._questions) else set()
        self._told_apart: set[str] = set()

    def problem_with(self, question: Question) -> str | None:
        if self._checks(question):
            return None if question.hidden_check else "There are no hidden_tests."
        if not (golds := self._accepted(question)):
            return "There is no answer to grade against: it is missing, or a formula with no value."
        answers = self._type(question)
        if self.by_field and not isinstance(answers, RecordAnswer):
            return "The fields grader needs answers that are records, and no key."
        if answers:
            return next(filter(None, map(answers.problem_with, golds)), None)
        matcher, kind = MATCHERS[self._way], question.kind or "general"
        if any(matcher.suits(question.question, kind, each) for each in golds):
            return None
        return f"The answer {golds[0][:40]!r} should be {matcher.needs}."

    def cautions(self) -> Iterator[str]:
        several = [it for it in self._questions if len(self._accepted(it)) > 1]
        if several:
            yield (
                f"Gold answers that are lists ({len(several):,}) accept any one item, as in "
                f"{condense(gold_text(several[0].answer), 80)}. If the whole list is the answer, "
                "give a schema for it."
            )
        if self._told_apart:
            yield (
                "The gold answers repeat, so they are taken as classes, and another of them is "
                f"wrong, as in {condense(min(self._told_apart), 80)}."
            )
        if isinstance(records := self._records, RecordAnswer) and records.labelled:
            graded = records.labelled | records.shape.left_out
            if bare := [each for each in records.shape.declared if (each,) not in graded]:
                yield f"No gold answer has these fields, so they are not graded: {', '.join(bare)}."

    def wants_final_answer(self, question: Question) -> bool:
        typed = self._options.labels or self._options.schema or self._options.key
        return not (typed or self._checks(question))

    async def mark(self, question: Question, answer: str) -> Mark:
        if self._checks(question) and question.hidden_check:
            verdict = await function(question.hidden_check)(answer)
            return Mark(None if verdict.passed is None else float(verdict.passed), verdict.feedback)
        accepted, whole = self._accepted(question), gold_text(question.answer)
        try:
            marks = [self._marked(await self._grade(question, answer, it)) for it in accepted]
        except KeyFailed as failure:
            return Mark(None, str(failure))
        best = max(marks, key=lambda each: (each.score, each.doubt))
        if best.score != 1 and accepted != [whole] and not self._type(question):
            as_a_whole = await self._grade(question, answer, whole)
            return self._marked(as_a_whole) if as_a_whole.right else best
        return best

    async def missed_fields(self, question: Question) -> list[str]:
        """Those that an answer with no record gets wrong."""
        if self._checks(question) or not isinstance(records := self._type(question), RecordAnswer):
            return []
        return list((await records.grade("", self._accepted(question)[0])).fields)

    async def settled(self, question: Question, mark: Mark, judge: Judge) -> Mark:
        assert mark.reading
        assert mark.score is not None
        said, gold = condense(mark.reading.text, _JUDGED_CHARS), self._accepted(question)
        try:
            same = await judge._matches(question.question, said, "\nor: ".join(gold))
        except RequestError as error:
            return replace(mark, note=f"{mark.note}{JUDGE_FAILED}{error}")
        return Mark(
            mark.score + mark.doubt * same,
            f"The judge found it {'the same as' if same else 'different from'} the gold answer.",
            fields={path: same if it is None else it for path, it in mark.fields.items()},
        )

    def _checks(self, question: Question) -> bool:
        return self._way == "tests" or (self._way == "auto" and question.hidden_check is not None)

    def _type(self, question: Question) -> AnswerType | None:
        """None if it is a short answer, which one of the `MATCHERS` grades."""
        options = self._options
        if self._way not in ("auto", FIELDS):
            return None
        if options.key:
            typed = replace(options, kind=question.kind or "general")
            return type_for(typed, question.question, self._checked)
        has_type = options.labels or options.schema or self._checked or is_record(question.answer)
        return self._records if has_type else None

    def _accepted(self, question: Question) -> list[str]:
        answers, gold = self._type(question), question.answer
        records = answers and without_key(answers)
        is_json = isinstance(records, RecordAnswer)
        is_one_list = isinstance(records, RecordAnswer) and records.shape.is_a_list
        listed = None if is_one_list else listed_in(gold, is_json)
        return [*filter(None, [gold_text(gold)])] if listed is None else listed

    async def _grade(self, question: Question, answer: str, gold: str) -> Graded:
        if answers := self._type(question):
            is_asked_for = self._options.schema or self._options.key or self._checked is not None
            if is_asked_for or not isinstance(answers, RecordAnswer):
                return await answers.grade(answer, gold)
            return await _unasked_record(answers, answer, gold)
        if self._way == "exact" and is_record(gold) and (found := as_json(extract_code(answer))):
            equal = digest_of(json.loads(found)) == digest_of(json.loads(as_json(gold) or "0"))
            return Graded(equal, Reading("value", found, value=found))
        kind = question.kind or "general"
        graded = await MATCHERS[self._way].grade(question.question, kind, answer, gold)
        said = plain(graded.reading.short or graded.reading.text)
        if graded.right is None and said in self._classes and not may_be_one_name(said, gold):
            self._told_apart.add(f"{said!r} for {gold!r}")
            return replace(graded, right=False)
        return graded

    def _marked(self, graded: Graded) -> Mark:
        results: list[Same] = [graded.right]
        if self.by_field:
            results = [it for path, it in graded.fields.items() if self._counts(path)] or [None]
        unread = graded.reading.found != "value" and not graded.right
        faults = [path for path, it in graded.fields.items() if not it]
        note = f"These fields differ: {', '.join(faults[:20])}." if faults else ""
        note = note or _UNDECIDED * (graded.right is None)
        return Mark(
            results.count(True) / len(results),
            _UNREAD if unread else note,
            unread,
            results.count(None) / len(results),
            graded.reading,
            graded.fields,
        )

    def _counts(self, path: str) -> bool:
        return not self._only or any(names_in(path)[: len(it)] == it for it in self._counted)


async def _unasked_record(records: RecordAnswer, reply: str, gold: str) -> Graded:
    """With no schema, nothing told the model to write JSON, so it may be right without."""
    graded = await records.grade(stated_answer(reply) or reply, gold)
    if graded.reading.found == "value" or ShortAnswer("", "general").read(reply).found == "nothing":
        return graded
    return Graded(None, Reading("unsure", reply), dict.fromkeys(graded.fields))


def plain(text: str) -> str:
    return " ".join(text.casefold().strip(" .\n").split())
