"""What a question says, apart from the template that it shares with other rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from assay.core.template import Template


@dataclass(frozen=True)
class OwnText:
    """A row's own `text`, and the `template` that worded it, if one did.

    `passages` are its columns that hold source material, such as `context`, by name.
    """

    text: str
    template: str = ""
    passages: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def under(
        cls, template: Template, shown: Mapping[str, str], passages: Mapping[str, str]
    ) -> Self:
        """Several columns each get a line, with their names."""
        names = [each for each in dict.fromkeys([*template.columns, "choices"]) if each in shown]
        lines = [shown[it] if len(names) == 1 else f"{it}: {shown[it]}" for it in names]
        own = {name: text for name, text in passages.items() if name in names}
        return cls("\n".join(lines).strip() or template.text, template.text, own)
