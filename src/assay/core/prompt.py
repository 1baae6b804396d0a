"""Prompts that users can replace by name, and the pieces that they share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_HAN = re.compile(r"[\u4e00-\u9fff]")
_KANA_OR_HANGUL = re.compile(r"[\u3040-\u30ff\uac00-\ud7af]")
_QUOTED = re.compile(r'`[^`]*`|"[^"]*"|“[^”]*”')


@dataclass(frozen=True)
class Prompt:
    """A template. Only its own placeholders are filled in, so any other braces are text.

    `since` is the revision of the strategies that first used it.
    """

    name: str
    text: str
    since: int = 1

    @property
    def placeholders(self) -> list[str]:
        return list(dict.fromkeys(_PLACEHOLDER.findall(self.text)))

    def render(self, replaced: Mapping[str, str], /, **fields: object) -> str:
        text = replaced.get(self.name, self.text)
        return _PLACEHOLDER.sub(lambda found: str(fields.get(found[1], found[0])), text).strip()


def headed(heading: str, text: str) -> str:
    """Material for a prompt. Given tags or quotation marks, a small model writes them back."""
    return f"{heading}:\n{text.strip()}"


def language_line(question: str) -> str:
    """Asks for the question's language. A small model heeds that best in the language itself."""
    return (
        "请用中文回答。" if is_chinese(question) else "Write in the same language as the question."
    )


def is_foreign(question: str) -> bool:
    """Whether it has letters that English lacks."""
    return any(each.isalpha() and not each.isascii() for each in question[:4000])


def is_chinese(question: str) -> bool:
    own = _QUOTED.sub("", question[:4000])
    mostly_han = len(_HAN.findall(own)) > len(re.findall("[A-Za-z]+", own))
    return mostly_han and not _KANA_OR_HANGUL.search(own)
