"""A question as a template over a row's `{columns}`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

_COLUMN = re.compile(
    r"""\{ *(?=[^{}]{0,200}?[\w#%№])([^\s{}"'](?:[^{}"\n]|(?<=\w\[)"\w+"){0,200}?) *\}"""
)
_DOUBLED = re.compile(r"(?<!\{)\{\{ *([^{}\n]{1,200}?) *\}\}")
_BRACE = re.compile(r"[{}]")


def column_name(text: object) -> str:
    """A heading as it is compared: without regard to case, spaces and hyphens."""
    return re.sub(r"[\s_-]+", "_", str(text).strip().casefold())


@dataclass(frozen=True)
class Template:
    """Text in which `{name}` stands for a column, and `{{name}}` for the text `{name}`.

    Other braces, such as those of JSON, are text. What is filled in is never read as a template.
    """

    text: str

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for _, name in self._parts if name))

    @cached_property
    def doubled(self) -> set[str]:
        """Names in double braces, which other tools take for columns."""
        return set(map(column_name, _DOUBLED.findall(self.text)))

    def filled(self, values: Mapping[str, str]) -> str:
        return "".join(text + (values[name] if name else "") for text, name in self._parts).strip()

    @cached_property
    def _parts(self) -> list[tuple[str, str]]:
        """Each is some text, and the column that follows it, if one does."""
        parts, text = [], list[str]()
        for piece, is_column in self._pieces():
            if is_column:
                parts.append(("".join(text), column_name(piece)))
                text = []
            else:
                text.append(piece)
        return [*parts, ("".join(text), "")]

    def _pieces(self) -> Iterator[tuple[str, bool]]:
        """`}}` is two braces where it closes two single ones, as in nested JSON."""
        text, at, opened = self.text, 0, list[int]()
        while found := _BRACE.search(text, at):
            yield text[at : (at := found.start())], False
            doubled = text.startswith(found[0] * 2, at)
            if not doubled and (column := _COLUMN.match(text, at)):
                yield column[1], True
                at = column.end()
                continue
            if found[0] == "{":
                opened.append(width := 1 + doubled)
            else:
                width = min(opened.pop() if opened else 2, 1 + doubled)
            yield found[0], False
            at += width
        yield text[at:], False
