"""The choices of a multiple-choice question, in the shapes that public sets give them."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import count, takewhile
from string import ascii_lowercase, ascii_uppercase
from typing import Any, Literal

from assay.core.errors import UsageError
from assay.data.row import structure_in, text_of

MAX_CHOICES = len(ascii_uppercase)

GoldForm = Literal["letter", "text", "either"]

_LETTERED = ("option_", "choice_", "option", "choice", "op", "answer_", "answer", "")
_NUMBERED = ("option_", "choice_", "option", "choice", "ending", "sol")


@dataclass(frozen=True)
class Choices:
    """A question's choices. `labels` are the file's own, and `right` those that it marks."""

    texts: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    right: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.texts)

    def __str__(self) -> str:
        pairs = zip(ascii_uppercase, self.texts, strict=False)
        return "\n".join(f"{letter}. {text}" for letter, text in pairs)

    def form_of(self, gold: str) -> GoldForm | None:
        """It is `either` if it is one choice's letter and another's text."""
        is_letter = gold in [*ascii_uppercase[: len(self.texts)]]
        if gold in self.labels or gold not in self.texts:
            return "letter" if is_letter else None
        if not is_letter:
            return "text"
        return None if ascii_uppercase.index(gold) == self.texts.index(gold) else "either"

    def gold(self, text: str, first_choice: int | None) -> str:
        """The letter that the model sees, for a label or a number. Other text stays as it is."""
        if text in self.labels:
            return ascii_uppercase[self.labels.index(text)]
        if not text.isdecimal():
            return text
        if first_choice is not None:
            if not 0 <= (at := int(text) - first_choice) < len(self.texts):
                raise UsageError(
                    f"The answer {text} is none of the {len(self.texts)} choices, if the first "
                    f"is {first_choice}."
                )
            return ascii_uppercase[at]
        if text not in self.texts or int(text) <= len(self.texts):
            raise UsageError(
                f"The answer {text} could count the choices from 0 or from 1. Give its letter, or "
                "pass --first-choice 0 or --first-choice 1."
            )
        return text


def choice_columns(cells: Mapping[str, Any]) -> list[str]:
    """Choices in columns of their own: A, B, C or option_a, choice_b or choice0, choice1."""
    for prefix in _LETTERED:
        if f"{prefix}a" in cells and f"{prefix}b" in cells:
            return [*takewhile(cells.__contains__, (prefix + each for each in ascii_lowercase))]
    for prefix in _NUMBERED:
        if f"{prefix}1" in cells:
            numbers = count(0 if f"{prefix}0" in cells else 1)
            if (
                len(names := [*takewhile(cells.__contains__, (f"{prefix}{n}" for n in numbers))])
                > 1
            ):
                return names
    return []


def choices_of(value: Any) -> Choices:
    """From a list, a|b|c, a list of labelled texts, or an object of labels or of scores."""
    value, labels, right = _parsed(value), list[Any](), []
    if isinstance(value, list) and value and all(_is_labelled(each) for each in value):
        value = {name: [each[name] for each in value] for name in ("text", "label")}
    if isinstance(value, Mapping) and value.keys() == {"choices", "labels"}:  # scores, as lists
        with suppress(TypeError, ValueError):
            value = dict(zip(value["choices"], value["labels"], strict=True))
    if _is_labelled(value) and all(isinstance(value[it], list) for it in ("text", "label")):
        value, labels = value["text"], value["label"]
    elif isinstance(value, Mapping) and all(_is_score(each) for each in value.values()):
        scores = zip(ascii_uppercase, value.values(), strict=False)
        value, right = list(value), [letter for letter, score in scores if score == 1]
    elif isinstance(value, Mapping):
        value, labels = list(value.values()), list(value)
    while isinstance(value, list) and value and not text_of("choice", value[-1]):
        value, labels = value[:-1], labels[: len(value) - 1]
    if not isinstance(value, list) or len(value) == 1 or len(value) > MAX_CHOICES:
        raise UsageError(
            f"The choices should be a JSON list, or a|b|c, of 2 to {MAX_CHOICES}. For more, use "
            "--labels. If that column holds no choices, pass --column choices=."
        )
    if labels and len(labels) != len(value):
        raise UsageError(f"There are {len(value)} choices, and {len(labels)} labels for them.")
    texts = _without_letters([" ".join(text_of("choice", each).split()) for each in value])
    return Choices(tuple(texts), tuple(text_of("choice", each) for each in labels), tuple(right))


def _parsed(value: Any) -> Any:
    value = structure_in(value)
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        if re.search(r"""['"]\s+['"]""", value):  # NumPy writes no commas
            return None
        try:  # as pandas writes a list into a CSV file
            return ast.literal_eval(value.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
    if isinstance(value, list | tuple | Mapping):
        return list(value) if isinstance(value, tuple) else value
    return text.split("|") if (text := text_of("choices", value)) else []


def _is_labelled(value: Any) -> bool:
    return isinstance(value, Mapping) and {"text", "label"} <= value.keys()


def _is_score(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and 0 <= value <= 1


def _without_letters(texts: list[str]) -> list[str]:
    """They may start with their own, as in "A) 21"."""
    found = [
        re.fullmatch(rf"(?i)\(?{letter}(?:\) ?|[.:] )(.+)", text)
        for letter, text in zip(ascii_uppercase, texts, strict=False)
    ]
    return [each[1] for each in found if each] if all(found) else texts
