"""An answer that is one of a closed set of labels."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from assay.answers.base import AnswerType, Graded, Reading, Same
from assay.answers.short import ShortAnswer, stated_answer
from assay.core.fences import extract_code
from assay.core.labels import Labels
from assay.core.loose_json import as_json
from assay.core.prompt import Prompt

LABELS = Prompt(
    "format.labels",
    """Choose the one label that fits best what follows this list.

{labels}

Reply with JSON only: {"label": "<one of the labels>"}""",
)

_LONGEST = 2000  # characters that are searched for a label
_WRAPPING = " \t\r\n*_`\"'“”‘’«»「」.。!"
_INTRODUCTION = re.compile(
    r"(?i)\A\W*(?:the )?(?:(?:correct|best|final) )?"
    r"(?:label|category|class|classification|intent|sentiment|topic|标签|类别)"
    r"[*_ ]*(?:is\b[*_ ]*[:：]?|[:：=])"
)
_REASON = re.compile(r"(?i)(?P<because>[.,]? (?:because|since)\b|，因为)|\n|\. | [-–—] | \(|。")
_DOUBT = re.compile(r"(?i)\b(?:but|however|or|maybe|perhaps|wait|actually|instead)\b|但|或")
_DENIAL = re.compile(
    r"(?i)\b(?:no|not|nope|never|cannot|false|unlikely|wrong|incorrect|0)\b|n['’]t\b|[不否非错]"
)


class LabelAnswer(AnswerType):
    """A label, read from JSON or from a plain reply. One that is only mentioned is not chosen."""

    def __init__(self, labels: Labels) -> None:
        self.labels = labels
        self._spellings = _by_spelling(tuple(labels))

    @property
    def json_schema(self) -> dict[str, Any]:
        """An object, because several providers hold decoding to nothing else."""
        return {
            "type": "object",
            "properties": {"label": {"type": "string", "enum": list(self.labels)}},
            "required": ["label"],
            "additionalProperties": False,
        }

    def heading(self, prompts: Mapping[str, str]) -> str:
        lines = (f"{name}: {about}" if about else name for name, about in self.labels.items())
        return LABELS.render(prompts, labels="\n".join(lines))

    def named(self, text: str) -> str | None:
        """The label that is written so, but for case, spacing and the marks around it."""
        text = " ".join(text.split())
        bare = text.strip(_WRAPPING)
        whole = re.sub(r"\A(-?\d+)\.0+\Z", r"\1", bare)  # as pandas saves a whole number
        for each in (text, text.removesuffix("."), bare, whole):
            if each in self.labels:
                return each
            if len(alike := self._spellings.get(folded(each), [])) == 1:
                return alike[0]
        return None

    def read(self, reply: str) -> Reading:
        for text in self._statements(reply):
            if name := self.named(text) or self._explained(text):
                return Reading("value", name, name, name)
        refuses = ShortAnswer("", "general").read(reply).found == "nothing"
        return Reading("nothing" if refuses else "unsure", reply.strip())

    async def ballot(self, reply: str) -> Reading | None:
        reading = self.read(reply)
        return reading if reading.found == "value" else None

    def value_of(self, reply: str) -> Any:
        reading = self.read(reply)
        return self.labels.as_given(reading.value) if reading.found == "value" else None

    async def same(self, first: Reading, second: Reading) -> Same:
        return first.value == second.value if first.found == second.found == "value" else None

    def problem_with(self, gold: str) -> str | None:
        if self.named(gold) is not None:
            return None
        near = "".join(
            f" Is it {each!r}?" for each in get_close_matches(gold[:200], self.labels, 1)
        )
        return f"The answer {gold[:40]!r} is not one of the labels.{near}"

    async def grade(self, reply: str, gold: str) -> Graded:
        """A reply that names no label is wrong, since a caller gets no label from it."""
        reading = self.read(reply)
        return Graded(reading.found == "value" and reading.value == self.named(gold), reading)

    def _statements(self, reply: str) -> Iterator[str]:
        """The parts of a reply that could state its label. A marked answer overrules the rest."""
        if reply.strip() in self.labels:
            yield reply
        elif (inside := _in_json(reply)) is not None:
            yield inside
        elif stated := stated_answer(reply):
            yield _in_json(stated) or stated
        else:
            yield _INTRODUCTION.sub("", reply).strip()
            if _INTRODUCTION.match(last := reply.strip().rpartition("\n")[2]):
                yield _INTRODUCTION.sub("", last).strip()

    def _explained(self, text: str) -> str | None:
        """A label and then a reason, which voices no doubt and names no other label."""
        if len(text) > _LONGEST or not (start := _REASON.search(text)):
            return None
        name, reason = self.named(text[: start.start()]), text[start.end() :]
        if (
            name is None
            or _DOUBT.search(reason)
            or (_DENIAL.search(reason) and not start["because"])
        ):
            return None
        words = f" {_words(reason)} "
        return None if any(f" {_words(it)} " in words for it in self.labels if it != name) else name


def _in_json(reply: str) -> str | None:
    with suppress(ValueError, TypeError):
        match json.loads(as_json(extract_code(reply)) or ""):
            case {"label": str(label)}:
                return label
            case {"label": int() | float() as label}:
                return json.dumps(label)
    return None


@lru_cache(16)
def _by_spelling(labels: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in labels:
        found.setdefault(folded(name), []).append(name)
    return found


def folded(text: str) -> str:
    """The same for labels that differ only in case, or in how their words are joined."""
    text = unicodedata.normalize("NFC", text).casefold().replace("\\_", "_")
    return re.sub(r"(?<=[^\W\d_])[-_ ]+(?=[^\W\d_])", " ", text)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[\u4e00-\u9fff]|[^\W_]+", text.casefold()))
