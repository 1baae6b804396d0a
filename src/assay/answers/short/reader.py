"""`ShortAnswer`, the type of an answer in plain text."""

from dataclasses import replace

from assay.answers.base import AnswerType, Graded, Reading, Same
from assay.answers.short.comparing import ValueComparer
from assay.answers.short.gold import Gold
from assay.answers.short.maths import formulas_equal
from assay.answers.short.question import Asked
from assay.answers.short.replies import read_answer, read_program
from assay.answers.short.statements import StatementReader
from assay.answers.short.values import Sort, Value, sort_of_value
from assay.core.task import Kind

MAX_FORMULA_PAIRS = 40


def sort_of(reading: Reading) -> Sort:
    """The sort of a reading's value. A list, a hedge or a bound has the nearest sort."""
    return sort_of_value(reading.value)


class ShortAnswer(AnswerType):
    """Answers to one question: numbers, formulas, choices, dates, a few words, or programs.

    Sameness is not transitive: "5" can be both "5 km" and "5 m", which differ.
    """

    def __init__(self, question: str, kind: Kind) -> None:
        self.kind = kind
        self._asked = Asked.of(question, kind == "math")
        self._reader = StatementReader(self._asked)

    def read(self, reply: str) -> Reading:
        return read_program(reply) if self.kind == "code" else read_answer(reply, self._reader)

    def plainly_same(self, first: Reading, second: Reading) -> Same:
        """As `same`, but None where that would need `math-verify`."""
        if "nothing" in (found := {first.found, second.found}):
            return None if "unsure" in found else len(found) == 1
        return ValueComparer(self._asked).same(first.value, second.value)

    async def same(self, first: Reading, second: Reading) -> Same:
        if "nothing" in (first.found, second.found):
            return self.plainly_same(first, second)
        return await self._compare(first.value, second.value, grading=False)

    async def grade(self, reply: str, gold: str) -> Graded:
        if self.kind == "code":
            reading = self.read(reply)
            return Graded(self.plainly_same(reading, self.read(gold)), reading)
        expected = Gold.of(gold, self._asked)
        reading = read_answer(reply, StatementReader(replace(self._asked, wanted=expected.sort)))
        if reading.found == "nothing":
            return Graded(expected.no_answer_is_right(reading), reading)
        same = await self._compare(reading.value, expected.value, grading=True)
        return Graded(expected.verdict(reading, same), reading)

    async def _compare(self, first: Value, second: Value, grading: bool) -> Same:
        """Compare again with each verdict on a pair of formulas, until no other is wanted."""
        verdicts: dict[tuple[str, str], Same] = {}
        wanted: list[tuple[str, str]] = []

        def algebra(one: str, other: str) -> Same:
            if (one, other) not in verdicts:
                wanted.append((one, other))
            return verdicts.get((one, other))

        while True:
            same = ValueComparer(self._asked, grading, algebra).same(first, second)
            if same is not None or not wanted or len(verdicts) == MAX_FORMULA_PAIRS:
                return same
            verdicts[wanted[0]] = await formulas_equal(*wanted[0])
            wanted.clear()
