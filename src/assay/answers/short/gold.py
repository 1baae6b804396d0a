"""Read a gold answer, and allow for what only grading against one can show."""

import re
from dataclasses import dataclass, replace

from assay.answers.base import Reading, Same
from assay.answers.short.markers import fenced, stated_answer
from assay.answers.short.markup import plain, unwrapped
from assay.answers.short.parsing import bare, whole_value
from assay.answers.short.question import Asked
from assay.answers.short.replies import DOES_NOT_KNOW
from assay.answers.short.statements import MAX_STATEMENT_CHARS, StatementReader
from assay.answers.short.values import (
    Absent,
    Choice,
    Code,
    Formula,
    Named,
    Number,
    Qualified,
    Sort,
    Unread,
    Value,
    Words,
    sort_of_value,
)
from assay.answers.short.words import record_of, words_of

_HAS_A_REMARK = re.compile(r"\W?[\d.,]+ \([a-z ]+\)|\(?[A-Z][.)] .*")
_ASKS_TO_WORK_IT_OUT = r"simplif|factor|expand|reduce|evaluate|compute|calculate|what is|convert"


@dataclass(frozen=True)
class Gold:
    """The right answer to a question, as text and as a value."""

    asked: Asked
    text: str
    value: Value

    @classmethod
    def of(cls, gold: str, asked: Asked) -> "Gold":
        """A worked solution counts by its marked answer."""
        marked = stated_answer(gold)
        text = marked or unwrapped(fenced(gold.strip()) or gold)
        if len(text) > MAX_STATEMENT_CHARS:
            return cls(asked, text, record_of(text) or Unread(" ".join(text.split())))
        # A gold has no decimal comma: "3,5" is two numbers.
        reader = StatementReader(replace(asked, wanted="formula" if "," in text else None))
        value = reader.literal(text)
        # A number or a letter may come with a remark, but all of a name is the answer.
        if isinstance(value, Words) and (marked or asked.maths or _HAS_A_REMARK.fullmatch(text)):
            found = StatementReader(asked).read(text)
            if found and isinstance(found.value, Number | Choice | Named):
                value = found.value
        return cls(asked, text, value)

    @property
    def sort(self) -> Sort:
        """The sort of value to look for in a reply."""
        return sort_of_value(self.value.option if isinstance(self.value, Choice) else self.value)

    def no_answer_is_right(self, reading: Reading) -> Same:
        if not isinstance(self.value, Absent):
            return False
        admits_it = re.search(DOES_NOT_KNOW, plain(reading.text))
        return True if admits_it and self.value.why == "unanswerable" else None

    def verdict(self, reading: Reading, same: Same) -> Same:
        """Whether the reading is right, given whether its value is the same."""
        if same is None:
            return self._is_copied_by(reading) or None
        if same:
            return None if self._repeats_the_question(reading.text) else True
        return None if self._may_accept(reading.value) else False

    def _is_copied_by(self, reading: Reading) -> bool:
        """Whether the answer has the very words of the gold, however each of them was read."""
        stated = " ".join(reading.text.split()).rstrip(".")
        if isinstance(reading.value, Qualified) and reading.value.how == "withdrawn":
            return False
        # What follows an answer may be the reason that it is unsure.
        if isinstance(reading.value, Unread) and not reading.value.text.rstrip("*$}. ").endswith(
            stated
        ):
            return False
        texts = stated, " ".join(self.text.split()).rstrip(".")
        is_code = isinstance(reading.value, Code) or isinstance(self.value, Code)
        if is_code or max(map(len, texts)) > MAX_STATEMENT_CHARS:
            return texts[0] == texts[1]
        return len({words_of(bare(plain(each)), self.asked) for each in texts}) == 1

    def _repeats_the_question(self, answer: str) -> bool:
        """A sum that is copied from the question equals its result, but does not give it."""
        texts = answer[-MAX_STATEMENT_CHARS:], self.text, self.asked.stem
        copied, gold, question = (plain(each).replace(" ", "").rstrip(".") for each in texts)
        is_a_sum = re.search(r"\w[-+*/^]|\\frac|\\sqrt", copied)
        if not is_a_sum or re.search("[a-z]{5}", copied):
            return False
        return self.asked.says(_ASKS_TO_WORK_IT_OUT) and copied in question and gold not in question

    def _may_accept(self, value: Value) -> bool:
        """As "fringe or splinter" may accept either word, and "6" the equation "ab + bc = 6"."""
        if isinstance(self.value, Qualified):
            return self.value.how == "either" and isinstance(self.value.values[0], Words)
        if not isinstance(value, Formula) or "=" in self.text:
            return False
        side, _, result = value.latex.rpartition("=")
        is_a_label = len(set(re.findall("[A-Za-z]", side))) > 1 and result != "0"
        return is_a_label and whole_value(result, self.asked) == self.value
