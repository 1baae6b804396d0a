"""Read the value in a statement that may also explain it, or repeat the question."""

import re
from collections.abc import Iterator
from dataclasses import replace

from assay.answers.short.clauses import LEADS_ON, main_clauses
from assay.answers.short.cues import EXPLANATION, SETS_THE_SCENE, word_count
from assay.answers.short.doubts import Doubts
from assay.answers.short.echoes import verdict_in
from assay.answers.short.markup import bare, on_one_line, plain, stressed_in
from assay.answers.short.options import ListedOptions
from assay.answers.short.parsing import value_of, whole_value
from assay.answers.short.patterns import lazy
from assay.answers.short.quantities import amounts_in
from assay.answers.short.question import Asked
from assay.answers.short.sentences import is_in_doubt, value_in
from assay.answers.short.values import (
    Choice,
    Moment,
    Picked,
    Qualified,
    Unread,
    Value,
    Words,
    YesNo,
)
from assay.answers.short.words import YES_OR_NO, code_of, verbatim, words_of

MAX_STATEMENT_CHARS = 1500
MAX_LATER_CHARS = 4000
MAX_WORDS = 12

# After a number, a letter or a date, more can start an explanation than after a name.
_AFTER_A_VALUE = lazy(
    rf"{EXPLANATION}|[.。] |! (?=[A-Z])|。|\.(?=[A-Z][a-z])| (?=\()|, ?(?=[^\W\d])| (?=as (?:it"
    rf"|the|shown)\b)"
    r"|(?: -| ?—|[:;]) ?(?=[^\W\d]{2}|I |[A-Z] is )"
)
_OPENS_WITH_A_VERDICT = lazy(
    rf"({YES_OR_NO})(?:[,!:;。]|\.(?! \d+\Z)| ?—| - | (?=(?:it|they|he|she|you|there)\b))"
)
_EXPLAINED_CODE = lazy(
    r"`([^`\n]+)`(?:[.,;:] | [-—] | (?=\(|because|since|which))"
    r"|([^\n]+?)(?:,? (?=because |since )|\. (?=[A-Z]))"
)
_ENDS_THE_OFFER = r"\|(?:\W*\Z| +(?:to|for|in|will|returns|gives|does|is the)\b)"
# A short line straight after the answer may be more of it.
_ANOTHER_ITEM = lazy(r"\n(?!Done|Thank|Hope|Explanation|Reason)\w[^\n:.!=]{0,25}(?:\n|\Z)")


class StatementReader:
    """Reads statements as answers to one question."""

    def __init__(self, asked: Asked) -> None:
        self.asked = asked
        self._options = ListedOptions(asked)
        self._doubts = Doubts(asked, self._options)

    def literal(self, text: str) -> Value:
        """The value of a text that is all answer, such as a gold."""
        value = self._options.quoted_by(text) or whole_value(text, self.asked)
        return self._options.chosen_by(value)

    def read(self, text: str, after: str = "", in_prose: bool = False) -> Picked | None:
        """None if unsure. In prose, words that are no more than words are not an answer."""
        if (next_line := _ANOTHER_ITEM.match(after)) and word_count(next_line[0]) <= 3:
            return None
        after = plain(after[:MAX_LATER_CHARS])
        code, rest = _code_and_its_explanation(text)
        if value := verbatim(code, self.asked) or self._quoted(text):
            found = Picked(self._options.chosen_by(value), code)
            return self._doubts.settled(found, plain(rest[:MAX_LATER_CHARS]), after)
        line = plain(on_one_line(text[:MAX_STATEMENT_CHARS]))
        asked = replace(self.asked, stressed=self._stressed(text[:MAX_STATEMENT_CHARS], line))
        found, rest = next(
            self._candidates(line, asked, in_prose), (Picked(Unread(line), line), "")
        )
        is_cut_short = len(text) > MAX_STATEMENT_CHARS and not rest
        if isinstance(found.value, Unread) or is_cut_short:
            return None
        found = replace(found, value=self._options.chosen_by(found.value))
        return self._doubts.settled(found, rest, after)

    def _quoted(self, text: str) -> Value | None:
        """The one piece of code in backticks that a sentence offers, where code is wanted."""
        prose, pieces = text.split("`")[::2], text.split("`")[1::2]
        new = [each for each in pieces[:9] if not self.asked.quotes(each)]
        if self.asked.wanted != "code" or len(new) != 1:
            return None
        around = re.split(EXPLANATION, " | ".join(prose)[:MAX_STATEMENT_CHARS])[0]
        is_offered = re.search(_ENDS_THE_OFFER, around) and not is_in_doubt(around, self.asked)
        return (verbatim(new[0], self.asked) or code_of(new[0])) if is_offered else None

    def _stressed(self, text: str, line: str) -> str:
        """The one stressed part of the line. Those that "and" or "or" joins are one."""
        spans = [plain(each).rstrip(".。") for each in stressed_in(text)[:9]]
        spans = [re.escape(each) for each in spans if each and not self.asked.quotes(each)]
        found = re.search(r",? (?:and |or )?(?:the )?".join(spans), line)
        return found[0] if found else ""

    def _candidates(self, line: str, asked: Asked, in_prose: bool) -> Iterator[tuple[Picked, str]]:
        """Ways to read the line, the surest first, each with what is left of it."""
        text = bare(line)
        first, *later = re.split(r"; | ?— ?|,? (?=because|since)", text, maxsplit=1)
        if verdict := verdict_in(first, asked):
            yield Picked(verdict, first), "".join(later)
        value = self._options.quoted_by(line.rstrip(".")) or value_of(line, asked)
        option = self._options.chosen_by(value or words_of(text, asked))
        if isinstance(option, Choice) or (value and not re.match(r"\(?[A-Z]\) ", text)):
            yield Picked(option, line), ""
        if not isinstance(value, Qualified) and (lettered := self._options.lettered(text)):
            choice, rest = lettered
            yield Picked(choice, text.removesuffix(rest)), rest
        if value:
            yield Picked(value, line), ""
        for start, rest in self._at_the_start(text, asked):
            if isinstance(start.value, YesNo) or not in_prose or asked.stressed in start.text:
                yield start, rest
        clauses = list(main_clauses(text, asked))
        for clause, rest in clauses:
            if (clause != text and (found := self._whole(clause, asked))) or (
                found := value_in(clause, asked, self._options)
            ):
                # In a short answer, the brackets of "Mercury (planet)" are part of the name.
                is_a_gloss = rest.startswith("(") and not re.match(EXPLANATION, f" {rest}")
                if in_prose or not (is_a_gloss and isinstance(found.value, Words)):
                    yield found, rest
        # A few words that are nothing else are the answer as they stand.
        clause, rest = clauses[0] if clauses else ("", "")
        holds_a_number = asked.wanted == "number" and amounts_in(clause, asked)
        if clause and word_count(clause) <= MAX_WORDS and not (in_prose or holds_a_number):
            yield Picked(words_of(clause, asked), clause), rest

    def _whole(self, clause: str, asked: Asked) -> Picked | None:
        """The value of a clause that is nothing else, or that opens with a verdict or a letter."""
        verdict = _OPENS_WITH_A_VERDICT.match(clause) if asked.wanted == "yes_no" else None
        value: Value | None = YesNo(bool(verdict["yes"])) if verdict else verdict_in(clause, asked)
        value = value or value_of(clause, asked)
        option = self._options.chosen_by(value or words_of(clause, asked))
        return Picked(option, clause, picked=True) if value or isinstance(option, Choice) else None

    def _at_the_start(self, text: str, asked: Asked) -> Iterator[tuple[Picked, str]]:
        gives_a_number = asked.wanted == "number" and re.search(r"\d", text)
        opening = _OPENS_WITH_A_VERDICT.match(text)
        if opening and (not gives_a_number or asked.is_yes_or_no):
            yield Picked(YesNo(bool(opening["yes"])), opening[1]), text[opening.end() :]
        for cut in [] if opening else list(_AFTER_A_VALUE.finditer(text))[:3]:
            head, rest = text[: cut.start()], text[cut.end() :]
            sets_the_scene = ("," in cut[0] or "=" in rest) and SETS_THE_SCENE.match(head)
            if sets_the_scene or LEADS_ON.match(text, cut.start()):
                return
            if (value := value_of(head, asked)) and not self._goes_on(value, cut[0], rest):
                yield Picked(value, head), rest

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
