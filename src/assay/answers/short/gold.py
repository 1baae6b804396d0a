"""Read a gold answer, and allow for what only grading against one can show."""

import re
from dataclasses import dataclass, replace
from itertools import product

from assay.answers.base import Reading, Same
from assay.answers.short.markers import fenced, stated_answer
from assay.answers.short.markup import bare, plain, unwrapped
from assay.answers.short.numerals import NUMERAL
from assay.answers.short.parsing import whole_value
from assay.answers.short.patterns import lazy
from assay.answers.short.question import Asked
from assay.answers.short.replies import DOES_NOT_KNOW
from assay.answers.short.statements import MAX_STATEMENT_CHARS, StatementReader
from assay.answers.short.units import UNIT
from assay.answers.short.values import (
    Absent,
    Assigned,
    Choice,
    Code,
    Formula,
    Moment,
    Number,
    Qualified,
    Sort,
    Unread,
    Value,
    Words,
    sort_of_value,
    unnamed,
)
from assay.answers.short.words import record_of, words_of

_HAS_A_REMARK = lazy(r"\W?[\d.,]+ \([a-z ]+\)|\(?[A-Z][.)] .*")
_COUNTS = (
    r"\b[IVXLCDM]{2,}\b|\b[VX]\b|(?i:\b(?:both|pair|couple|twice|thrice|double|triple|half|dozen"
    r"|score|hundred|thousand|pi|first|second|third|\w{3,}th|decade|century|fortnight|even"
    r"|fifty)\b)"
)
_COMBINATIONS = lazy(r"\b[CP]\(\d+, ?\d+\)")
_OPPOSITES = (
    ("start(?:s|ed)?|beg[aiu]ns?", "end(?:s|ed)?|finish(?:es|ed)?"),
    ("born", "die[sd]?"),
    ("open(?:s|ed)?", "close[sd]?"),
    ("arrive[sd]?", "depart(?:s|ed)?|leaves?"),
    ("maximum|largest|highest|greatest", "minimum|smallest|lowest"),
    ("area", "perimeter|circumference"),
    ("radius", "diameter"),
)
_ENGLISH = lazy(r"(?i)\b(?:the|of|is|to|it|I|not|and|are|how|what|which)\b")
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
        # "3,5" is two numbers, unless the question's language has a decimal comma.
        is_a_list = "," in text and not (asked.is_continental or asked.says("[àçéèñü]"))
        reader = StatementReader(replace(asked, wanted="formula" if is_a_list else None))
        value = reader.literal(re.sub(r"\A\(([$€£][\d,.]+)\)\Z", r"-\1", text))  # as in accounts
        # A number or a letter may come with a remark, but all of a name is the answer.
        if isinstance(value, Words) and (marked or asked.maths or _HAS_A_REMARK.fullmatch(text)):
            found = StatementReader(asked).read(text)
            if found and isinstance(found.value, Number | Choice | Assigned):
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
        if same is None and self._needs_a_number_that_is_not_in(reading):
            return False
        if same is None and self._is_implied_by(reading.value):
            return True
        if same is None:
            return self._is_copied_by(reading) or None
        if same:
            is_evasive = self._repeats_the_question(reading.text.rpartition("=")[2])
            is_another = self._names_another(reading.value) or self._tells_of_another(reading.text)
            return None if is_evasive or is_another or self._may_be_a_product(reading) else True
        may_count = _COMBINATIONS.search(reading.text) and isinstance(unnamed(self.value), Number)
        is_open = may_count or self._may_accept(reading.value) or self._may_have_a_unit(reading)
        return None if is_open else False

    def _needs_a_number_that_is_not_in(self, reading: Reading) -> bool:
        """Nought and one, and any number in another language, can be said in too many ways."""
        gold = unnamed(self.value)
        if not isinstance(gold, Number) or gold.amount in (0, 1):
            return False
        text = reading.value.text if isinstance(reading.value, Unread) else reading.text
        # A word or two is in the question's language, which is English unless it shows otherwise.
        stem = self.asked.stem
        asked_in_english = bool(_ENGLISH.search(stem)) or len(re.findall("[a-z]{2,}", stem)) < 3
        is_like_the_question = asked_in_english and (stem + text).isascii()
        is_english = len(_ENGLISH.findall(text)) > 1 or is_like_the_question
        return is_english and not re.search(rf"{NUMERAL}|{_COUNTS}", plain(text[-20_000:]))

    def _is_implied_by(self, value: Value) -> bool:
        """As "July 1969" is by "20 July 1969"."""
        if not (isinstance(value, Moment) and isinstance(self.value, Moment)):
            return False
        pairs = product(self.value.readings, value.readings)
        return all(own in (None, said) for pair in pairs for own, said in zip(*pair, strict=True))

    def _is_copied_by(self, reading: Reading) -> bool:
        """Whether the answer has the very words of the gold, however each of them was read."""
        stated = " ".join(reading.text.split()).rstrip(".")
        if isinstance(reading.value, Qualified) and reading.value.how == "withdrawn":
            return False
        # What follows an answer may be the reason that it is unsure.
        whole = reading.value.text if isinstance(reading.value, Unread) else None
        if whole is not None and not whole.rstrip("*$}. ").endswith(stated):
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
        if self.asked.says(r"\b(?:expand|factor(?:i[sz]e)?) ") and ("(" in copied) != ("(" in gold):
            return bool(re.search(r"\)[(^]|\w\([^)]*[-+]", copied + gold))  # in the wrong form
        is_a_sum = re.search(r"\w[-+*/^×÷]|\dx\d|\)\^|\\frac|\\sqrt", copied)
        if not is_a_sum or re.search("[a-z]{5}", copied):
            return False
        return self.asked.says(_ASKS_TO_WORK_IT_OUT) and copied in question and gold not in question

    def _names_another(self, value: Value) -> bool:
        """As "x = 3" does, where the question asks for y."""
        sought = re.findall(r"(?i:what is|find|solve for|value of) ([b-z])[?.]", self.asked.stem)
        is_a_letter = isinstance(value, Assigned) and len(value.name) == 1
        return is_a_letter and bool(sought) and getattr(value, "name", "") not in sought

    def _tells_of_another(self, text: str) -> bool:
        """As "It started in 1945" does, where the question asks when it ended."""
        for pair in _OPPOSITES:
            asked, said = (
                {each for each in pair if re.search(rf"(?i)\b(?:{each})\b", it[-2000:])}
                for it in (self.asked.request, text)
            )
            if asked and said and not asked & said:
                return True
        return False

    def _may_be_a_product(self, reading: Reading) -> bool:
        """As "2h" may, where neither the gold nor the question has a unit."""
        gold = unnamed(self.value)
        is_bare = isinstance(gold, Number) and not gold.unit and not self.asked.unit
        has_units = self.asked.says(rf"\d ?{UNIT}|how (?:long|far|heavy|tall|high|wide)")
        return is_bare and not has_units and bool(re.fullmatch(r"[\d.]+[ghlms]", reading.text))

    def _may_have_a_unit(self, reading: Reading) -> bool:
        """As "12pcs" may, though it reads as a product, if the question has no such variables."""
        parts = re.fullmatch(r"([-\d.,]+)([a-z]{2,})", reading.text)
        if not parts or not isinstance(reading.value, Formula):
            return False
        has_variables = all(self.asked.says(rf"(?<![a-z']){each}(?![a-z])") for each in parts[2])
        return not has_variables and whole_value(parts[1], self.asked) == unnamed(self.value)

    def _may_accept(self, value: Value) -> bool:
        """As "fringe or splinter" may accept either word, and "6" the equation "ab + bc = 6"."""
        if isinstance(self.value, Qualified):
            return self.value.how == "either" and isinstance(self.value.values[0], Words)
        if isinstance(value, Code) and isinstance(self.value, Code):
            return self._may_do_the_same(value, self.value)
        if not isinstance(value, Formula) or "=" in self.text:
            return False
        side, _, result = value.latex.rpartition("=")
        is_a_label = len(set(re.findall("[A-Za-z|]", side))) > 1 and result != "0"
        return is_a_label and whole_value(result, self.asked) == self.value

    def _may_do_the_same(self, first: Code, second: Code) -> bool:
        """Code that is written another way may be right, unlike code with a token changed."""
        names = [
            {each.lower() for each in code.tokens if each.isalpha()} for code in (first, second)
        ]
        is_rewritten = names[0] != names[1] and len(first.tokens) != len(second.tokens)
        return is_rewritten and not self.asked.says(r"\bprint|\boutput")
