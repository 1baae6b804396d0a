"""Read the value in a statement that may also explain it, or repeat the question."""

import re
from collections.abc import Iterator
from dataclasses import replace

from assay.answers.short.cues import EXPLANATION, SENTENCE_END, word_count
from assay.answers.short.doubts import Doubts
from assay.answers.short.markup import on_one_line, plain
from assay.answers.short.options import Options
from assay.answers.short.parsing import bare, value_of, whole_value
from assay.answers.short.quantities import amounts_in
from assay.answers.short.question import Asked
from assay.answers.short.sentences import value_in, verdict_in
from assay.answers.short.values import Choice, Found, Moment, Qualified, Unread, Value, Words, YesNo
from assay.answers.short.words import YES_OR_NO, verbatim, words_of

MAX_STATEMENT_CHARS = 1500
MAX_LATER_CHARS = 4000
MAX_WORDS = 12

# After a number, a letter or a date, more can start an explanation than after a name.
_AFTER_A_VALUE = re.compile(
    rf"{EXPLANATION}|[.!。] |。|\.(?=[A-Z][a-z])| (?=\()|, ?(?=[^\W\d])| (?=as (?:it|the|shown)\b)"
    r"|(?: -| ?—|[:;]) ?(?=[^\W\d]{2}|I |[A-Z] is )"
)
_OPENS_WITH_A_VERDICT = re.compile(
    rf"({YES_OR_NO})(?:[,!:;。]|\.(?! \d+\Z)| ?—| - | (?=(?:it|they|he|she|you|there)\b))"
)
# The comma after such an opening leads to the answer, and not to its explanation.
_SETS_THE_SCENE = re.compile(
    r"(?i)(?:(?:so|then|thus|therefore),? )?(?:if|since|because|as|when|after|before|over|in"
    r"|at|on|to|of|for|with|from|by|first|second|third)\b"
)
_EXPLAINED_CODE = re.compile(
    r"`([^`\n]+)`(?:[.,;:] | [-—] | (?=\(|because|since|which))"
    r"|([^\n]+?)(?:,? (?=because |since )|\. (?=[A-Z]))"
)
_DESCRIBED = re.compile(r"([A-Z][^,]*), (?:the|an?) (?:[\w-]+ ){0,3}[a-z]+")
# A short line straight after the answer may be more of it.
_ANOTHER_ITEM = re.compile(r"\n(?!Done|Thank|Explanation|Reason)\w[^\n:.!=]{0,25}(?:\n|\Z)")
_YES_NO_QUESTION = r"(?:\A|[.?,] )(?:is|are|do|does|did|can|will|was|were)\b[^.?]*\?"


class StatementReader:
    """Reads statements as answers to one question."""

    def __init__(self, asked: Asked) -> None:
        self.asked = asked
        self._options = Options(asked)
        self._doubts = Doubts(asked, self._options)

    def literal(self, text: str) -> Value:
        """The value of a text that is all answer, such as a gold."""
        value = self._options.quoted_by(text) or whole_value(text, self.asked)
        return self._options.chosen_by(value)

    def read(self, text: str, after: str = "", in_prose: bool = False) -> Found | None:
        """None if unsure. In prose, words that are no more than words are not an answer."""
        if (next_line := _ANOTHER_ITEM.match(after)) and word_count(next_line[0]) <= 3:
            return None
        after = plain(after[:MAX_LATER_CHARS])
        code, rest = _code_and_its_explanation(text)
        if value := verbatim(code, self.asked):
            found = Found(self._options.chosen_by(value), code)
            return self._doubts.settled(found, plain(rest[:MAX_LATER_CHARS]), after)
        line = plain(on_one_line(text[:MAX_STATEMENT_CHARS]))
        bold = plain(" | ".join(text[:MAX_STATEMENT_CHARS].split("**")[1::2]))
        asked = replace(self.asked, stressed=frozenset(amounts_in(bold, self.asked)))
        found, rest = next(self._candidates(line, asked, in_prose), (Found(Unread(line), line), ""))
        is_cut_short = len(text) > MAX_STATEMENT_CHARS and not rest
        if isinstance(found.value, Unread) or is_cut_short:
            return None
        found = replace(found, value=self._options.chosen_by(found.value))
        return self._doubts.settled(found, rest, after)

    def _candidates(self, line: str, asked: Asked, in_prose: bool) -> Iterator[tuple[Found, str]]:
        """Ways to read the line, the surest first, each with what is left of it."""
        text = bare(line)
        if verdict := verdict_in(text, asked):
            yield verdict, ""
        value = self._options.quoted_by(line.rstrip(".")) or value_of(line, asked)
        option = self._options.chosen_by(value or words_of(text, asked))
        if isinstance(option, Choice) or (value and not re.match(r"\(?[A-Z]\) ", text)):
            yield Found(option, line), ""
        if not isinstance(value, Qualified) and (lettered := self._options.lettered(text)):
            choice, rest = lettered
            yield Found(choice, text.removesuffix(rest)), rest
        if value:
            yield Found(value, line), ""
        yield from self._at_the_start(text, asked)
        yield from self._in_the_first_clause(text, asked, in_prose)

    def _at_the_start(self, text: str, asked: Asked) -> Iterator[tuple[Found, str]]:
        gives_a_number = asked.wanted == "number" and re.search(r"\d", text)
        opening = _OPENS_WITH_A_VERDICT.match(text)
        if opening and (not gives_a_number or asked.says(_YES_NO_QUESTION)):
            yield Found(YesNo(bool(opening["yes"])), opening[1]), text[opening.end() :]
        for cut in [] if opening else list(_AFTER_A_VALUE.finditer(text))[:3]:
            head, rest = text[: cut.start()], text[cut.end() :]
            if ("," in cut[0] or "=" in rest) and _SETS_THE_SCENE.match(head):
                return
            if (value := value_of(head, asked)) and not self._goes_on(value, cut[0], rest):
                yield Found(value, head), rest

    def _in_the_first_clause(
        self, text: str, asked: Asked, in_prose: bool
    ) -> Iterator[tuple[Found, str]]:
        clause, rest = _first_clause(text)
        aside = re.search(r" (\([^()]*\))\Z", clause)
        found = value_in(clause, asked)
        if found and (not aside or found.text.endswith(")") or isinstance(found.value, Words)):
            yield self._with_its_letter(found), rest
        found = value_in(clause[: aside.start()], asked) if aside else None
        if aside and found and not isinstance(found.value, Words):
            yield found, f"{aside[1]} {rest}"
        holds_a_number = asked.wanted == "number" and amounts_in(clause, asked)
        if clause and word_count(clause) <= MAX_WORDS and not (in_prose or holds_a_number):
            name = _DESCRIBED.fullmatch(clause)
            yield Found(words_of(name[1] if name else clause, asked), clause), rest

    def _with_its_letter(self, found: Found) -> Found:
        lettered = self._options.lettered(found.text) if self.asked.options else None
        return Found(lettered[0], found.text) if lettered and not lettered[1] else found

    def _goes_on(self, value: Value, gap: str, rest: str) -> bool:
        """Whether the rest is more of a name or a list, as in "J. R. Smith" or "3, Abbey Road"."""
        if rest.startswith("(") or re.match(r"(?:because|since|not|Wait)\b", rest):
            return False
        if gap.strip() == "," and not isinstance(value, Choice | Moment):
            return not re.match(EXPLANATION, gap + rest)
        if isinstance(value, Choice) and not self.asked.options:
            return word_count(rest) < 4 or bool(re.match(r"[A-Z]\.|[a-z]", rest) and "." in gap)
        is_expected = self.asked.wanted in ("number", "formula")
        return len(rest.split()) < 3 and not is_expected and not isinstance(value, Choice)


def _code_and_its_explanation(text: str) -> tuple[str, str]:
    """Code has commas, brackets and stops of its own, so little can be taken to end it."""
    found = _EXPLAINED_CODE.match(text[:MAX_STATEMENT_CHARS])
    code = found and (found[1] or found[2])
    if found and code and not (code.count('"') % 2 or code.count("'") % 2):
        return code, text[found.end() :]
    return text, ""


def _first_clause(text: str) -> tuple[str, str]:
    """The text up to its explanation, and the explanation."""
    for cut in re.finditer(EXPLANATION, text):
        rest = text[cut.end() :]
        works_on = "=" in re.split(SENTENCE_END, rest)[0] and not re.match("as |bec|since", rest)
        is_main = _SETS_THE_SCENE.match(text) and "," not in text[: cut.start()][9:]
        if "," not in cut[0] or not (works_on or is_main):
            return bare(text[: cut.start()]), rest
    return bare(text), ""
