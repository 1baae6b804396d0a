"""What one expert says of an answer, and what that rests on."""

from dataclasses import dataclass, field
from typing import Any, Literal

Basis = Literal[
    "opinion", "calculation", "program", "sums", "counter-example", "quotation", "examples"
]
Finding = Literal["agrees", "disagrees"]


@dataclass(frozen=True)
class View:
    """An expert's view. `fields` is empty if the reply did not parse, or if it is evidence.

    `basis` is what it rests on. Evidence has a `finding`, unless it shows nothing either way.
    If the expert failed, `error` says why, and there is no `text`.
    """

    expert: str
    text: str
    fields: dict[str, Any] = field(default_factory=dict)
    tokens: int = 0
    basis: Basis = "opinion"
    finding: Finding | None = None
    error: str | None = None

    def __str__(self) -> str:
        if self.error:
            return f"The {self.expert} failed. {self.error}"
        return f"The {self.expert} {self.finding or 'cannot tell'}, by {self.basis}. {self.text}"


def finding_of(agrees: bool | None) -> Finding | None:
    return None if agrees is None else "agrees" if agrees else "disagrees"
