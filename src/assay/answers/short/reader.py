"""`ShortAnswer`, the type of an answer in plain text."""

import ast
import re
from dataclasses import replace
from itertools import islice

from assay.answers.base import AnswerType, Graded, Reading, Same
from assay.answers.short.comparing import Comparison
from assay.answers.short.cues import word_count
from assay.answers.short.markers import (
    Statement,
    fenced,
    is_only_a_marker,
    stated_answer,
    statements,
    without_thoughts,
)
from assay.answers.short.markup import plain, tidied, unwrapped
from assay.answers.short.maths import formulas_equal
from assay.answers.short.parsing import bare
from assay.answers.short.prose import is_final, unmarked
from assay.answers.short.question import Asked
from assay.answers.short.statements import MAX_STATEMENT_CHARS, StatementReader
from assay.answers.short.values import (
    Absent,
    Choice,
    Code,
    Formula,
    Found,
    Named,
    Number,
    Qualified,
    Sort,
    Unread,
    Value,
    Words,
    sort_of_value,
)
from assay.answers.short.words import code_of, record_of, words_of
from assay.core.fences import extract_code, parse_python
from assay.core.task import Kind

MAX_FORMULA_PAIRS = 40
_SHORT_LINE_WORDS = 8

_DOES_NOT_KNOW = (
    r"I (?:really |honestly )?(?:do not|don't) (?:know|have (?:enough|that|the|any))|I have no idea"
    r"|(?:I'm |I am )?(?:not sure|unsure)|no idea|I (?:can ?not|can't) (?:determine|tell|say|find)"
    r"|我?不知道|我不确定|je ne sais pas|ich wei(?:ß|ss) (?:es )?nicht|no (?:lo )?sé"
)
_DECLINES = (
    r"(?:I'm|I am) (?:sorry|afraid|unable|not able)|sorry(?=[,.] )|I apologi[sz]e|as an AI\b"
    r"|I (?:can ?not|can't|won't|will not|must decline)\b|很?抱歉|对不起|我(?:无法|不能)"
)
_REFUSAL = re.compile(rf"(?i)\W*(?:unfortunately,? )?(?:{_DOES_NOT_KNOW}|{_DECLINES})")
_APOLOGY = re.compile(
    r"(?i)\W*(?:I'm |I am )?(?:sorry|afraid|I apologi[sz]e|很?抱歉|对不起)\W*(?:but )?"
)
_ANSWERS_ANYWAY = re.compile(
    r"(?i)\d|\b(?:but|however|though|maybe|perhaps|probably|guess|think|believe|likely|it's|it is)\b|但"
)


def sort_of(reading: Reading) -> Sort:
    """The sort of a reading's value. A list, a hedge or a bound has the nearest sort."""
    return sort_of_value(reading.value)


class ShortAnswer(AnswerType):
    """Answers to one question: numbers, formulas, choices, dates, a few words, or programs."""

    def __init__(self, question: str, kind: Kind) -> None:
        self.kind = kind
        self.asked = Asked.of(question, kind == "math")
        self._reader = StatementReader(self.asked)

    def read(self, reply: str) -> Reading:
        return self._read(reply, self._reader)

    def plainly_same(self, first: Reading, second: Reading) -> Same:
        """As `same`, but None where that would need `math-verify`."""
        if "nothing" in (found := {first.found, second.found}):
            return None if "unsure" in found else len(found) == 1
        return Comparison(self.asked).same(first.value, second.value)

    async def same(self, first: Reading, second: Reading) -> Same:
        if "nothing" in (first.found, second.found):
            return self.plainly_same(first, second)
        return await self._compare(first.value, second.value, grading=False)

    async def grade(self, reply: str, gold: str) -> Graded:
        expected = self.gold_value(gold)
        sort = sort_of_value(expected.option if isinstance(expected, Choice) else expected)
        reading = self._read(reply, StatementReader(replace(self.asked, wanted=sort)))
        if reading.found == "nothing":
            if not isinstance(expected, Absent):
                return Graded(False, reading)
            admits_it = expected.why == "unanswerable" and re.search(
                _DOES_NOT_KNOW, plain(reply[-400:])
            )
            return Graded(True if admits_it else None, reading)
        right = await self._compare(reading.value, expected, grading=True)
        if right is None and self._is_a_copy(reading, gold):
            right = True
        is_offered = isinstance(expected, Qualified) and isinstance(expected.values[0], Words)
        if right is False and is_offered and expected.how == "either":
            right = None  # a gold such as "fringe or splinter" may accept either
        if right is False and isinstance(reading.value, Formula) and "=" not in gold:
            # An equation that ends in the gold may be a way to state it, unless that is "= 0".
            side, _, result = reading.value.latex.rpartition("=")
            is_a_label = len(set(re.findall("[A-Za-z]", side))) > 1
            ends_in_it = is_a_label and result != "0" and self._reader.literal(result) == expected
            right = None if ends_in_it else False
        if right and self._repeats_the_question(reading.text, gold):
            right = None
        return Graded(right, reading)

    def gold_value(self, gold: str) -> Value:
        """The value of a gold answer. A worked solution counts by its marked answer."""
        if self.kind == "code":
            return _program(gold)
        marked = stated_answer(gold)
        text = marked or unwrapped(fenced(gold.strip()) or gold)
        if len(text) > MAX_STATEMENT_CHARS:
            return record_of(text) or Unread(" ".join(text.split()))
        reader = StatementReader(replace(self.asked, wanted=None if "," not in text else "formula"))
        value = reader.literal(text)
        # A number or a letter may come with a remark, but all of a name is the answer.
        found = self._reader.read(text) if isinstance(value, Words) else None
        is_typed = found and isinstance(found.value, Number | Choice | Named)
        is_remarked = (
            marked
            or self.kind == "math"
            or re.fullmatch(r"\W?[\d.,]+ \([a-z ]+\)|\(?[A-Z][.)] .*", text)
        )
        return found.value if found and is_typed and is_remarked else value

    async def _compare(self, first: Value, second: Value, grading: bool) -> Same:
        """Compare again with each verdict on a pair of formulas, until none is wanted."""
        verdicts: dict[tuple[str, str], Same] = {}
        wanted: list[tuple[str, str]] = []

        def algebra(*pair: str) -> Same:
            if (key := (pair[0], pair[1])) not in verdicts:
                wanted.append(key)
            return verdicts.get(key)

        while True:
            same = Comparison(self.asked, grading, algebra).same(first, second)
            if same is not None or not wanted or len(verdicts) == MAX_FORMULA_PAIRS:
                return same
            verdicts[wanted[0]] = await formulas_equal(*wanted[0])
            wanted.clear()

    def _read(self, reply: str, reader: StatementReader) -> Reading:
        shown = (
            without_thoughts(reply)
            if self.kind != "code"
            else reply.rpartition("</think>")[2].strip()
        )
        if not shown and re.sub(r"</?\w+>", "", reply).strip():
            return _unsure(reply)  # it stopped while it was still thinking
        if is_only_a_marker(shown):
            return Reading("nothing", shown)
        if self.kind == "code":
            refuses = _refuses(shown) and "```" not in shown
            return (
                Reading("nothing", shown)
                if refuses
                else Reading("value", shown, None, _program(shown))
            )
        marked = list(islice(statements(shown), 3))
        text = marked[0].text if marked else shown
        if _refuses(text):
            return Reading("nothing", text)
        found = _marked(marked, reader) if marked else _unmarked(shown, reader)
        if found is None:
            return _unsure(text, shown)
        if not marked and (self.kind != "math" or isinstance(found.value, Words | Code)):
            return Reading("value", text, None, found.value)
        return Reading("value", text, self._short(found, text, bool(marked)), found.value)

    def _short(self, found: Found, text: str, marked: bool) -> str:
        value = found.value.value if isinstance(found.value, Named) else found.value
        if self.kind == "math" and isinstance(value, Number):
            result = found.text.rpartition("=")[2]
            has_words = re.search(r"(?<![\\A-Za-z])[A-Za-z]{3}|[\u4e00-\u9fff]", plain(text))
            if has_words and (digits := re.match(_LEADING_NUMBER, bare(result))):
                return tidied("-" * (value.amount < 0) + digits[1])
            if has_words or "=" in text or not marked:
                return tidied(bare(result))
        is_a_line = marked and word_count(text) <= _SHORT_LINE_WORDS
        return tidied(text if is_a_line or found.text == plain(text) else found.text)

    def _is_a_copy(self, reading: Reading, gold: str) -> bool:
        """Whether the answer has the very words of the gold, however each of them was read."""
        texts = (reading.text, stated_answer(gold) or gold)
        if isinstance(reading.value, Unread) and reading.value.text != " ".join(texts[0].split()):
            # It may have been taken back after the line that states it.
            if not reading.value.text.rstrip("*$}. ").endswith(
                " ".join(texts[0].split()).rstrip(".")
            ):
                return False
        if isinstance(reading.value, Code) or max(map(len, texts)) > MAX_STATEMENT_CHARS:
            return texts[0].strip() == texts[1].strip()
        return len({words_of(bare(plain(each)), self.asked) for each in texts}) == 1

    def _repeats_the_question(self, answer: str, gold: str) -> bool:
        """A sum that is copied from the question equals its result, but does not give it."""
        copied, wanted, question = (
            plain(each[-2000:]).replace(" ", "").rstrip(".")
            for each in (answer, gold, self.asked.stem)
        )
        is_a_task = self.asked.says(
            r"simplif|factor|expand|reduce|evaluate|compute|calculate|what is|convert"
        )
        is_a_sum = re.search(r"\w[-+*/^]|\\frac|\\sqrt", copied) and not re.search(
            "[a-z]{5}", copied
        )
        return bool(is_a_task and is_a_sum and copied in question and wanted not in question)


_LEADING_NUMBER = r"[-$€£ ]*(\d[\d,]*(?:\.\d+)?(?:/\d+)?(?: (?:thousand|[mb]illion)|[万亿])?)(?![\d\\^e]| \d| [x×])"


def _marked(marked: list[Statement], reader: StatementReader) -> Found | None:
    last = marked[0]
    if last.marker == "fence":
        return _block(last.text, reader)
    if last.marker == "box":
        reader = StatementReader(replace(reader.asked, maths=True))
    found = reader.read(last.text, last.after)
    if last.marker == "sentence" and (found is None or isinstance(found.value, Words)):
        # "The answer is an integer", in a remark after the answer itself.
        for index, earlier in enumerate(marked[1:], 1):
            if earlier.marker != "sentence" and not earlier.text.endswith(last.text):
                typed = _marked(marked[index:], reader)
                if typed and found and not isinstance(typed.value, Words | Absent):
                    return None if word_count(found.text) < 2 else typed
    return found if found and is_final(found, last.text, last.after, reader) else None


def _unmarked(reply: str, reader: StatementReader) -> Found | None:
    if (block := fenced(reply)) is not None:
        return _block(block, reader)
    if record := record_of(reply):
        return Found(record, reply)
    if reader.asked.wanted == "code" and reply.count("```") == 2:
        return _block(extract_code(reply), reader)
    return unmarked(reply, reader)


def _block(text: str, reader: StatementReader) -> Found | None:
    """A fenced block is code, unless it is one line that reads as something else."""
    found = reader.read(text) if "\n" not in text else None
    is_code = not found or (
        isinstance(found.value, Words) and reader.asked.wanted != "words" and " " in text
    )
    return Found(record_of(text) or code_of(text), text) if is_code else found


def _program(reply: str) -> Code:
    """Python is compared by its syntax tree, and any other language by its tokens."""
    code = extract_code(reply)
    try:
        return Code(tuple(map(ast.dump, parse_python(code))) or code_of(code).tokens)
    except (RecursionError, ValueError):
        return code_of(code)


def _refuses(text: str) -> bool:
    if len(text) > 400 or not _REFUSAL.match(text := plain(text)):
        return False
    apology = _APOLOGY.match(text)
    rest = text[apology.end() :] if apology else text
    return (not rest or bool(_REFUSAL.match(rest))) and not _ANSWERS_ANYWAY.search(rest)


def _unsure(text: str, reply: str = "") -> Reading:
    return Reading("unsure", text, None, Unread(" ".join((reply or text).split())))
