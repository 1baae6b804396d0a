"""An expert on the panel is data: what it looks for, and the fields of its view."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from assay.core.arguments import require_text
from assay.core.errors import UsageError

# A sentence, a few short points, or a number from 0 to 1.
Field = Literal["text", "list", "score"]


@dataclass(frozen=True)
class Expert:
    """A reviewer on the panel.

    `Expert("pharmacist", "doses and interactions", returns={"risks": "list"})`.

    One that `listens` speaks after the others, and sees their views. No `model`: the student's.
    """

    name: str
    looks_for: str
    returns: Mapping[str, Field] = field(
        default_factory=lambda: {"assessment": "text", "recommendations": "list"}
    )
    listens: bool = False
    model: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(r"\w[\w -]{0,59}", self.name):
            raise UsageError(f"An expert's name is a few words, not {self.name!r}.")
        require_text(f"What {self.name} looks for", self.looks_for)
        kinds = self.returns.values() if isinstance(self.returns, Mapping) else ()
        if not kinds or not all(each in get_args(Field) for each in kinds):
            raise UsageError(f'What {self.name} returns maps names to "text", "list" or "score".')


def listed_experts(experts: object) -> tuple[Expert, ...]:
    listed = tuple(experts) if isinstance(experts, Iterable) else (experts,)
    if not all(isinstance(each, Expert) for each in listed):
        raise UsageError('experts should look like [Expert("pharmacist", "wrong doses")].')
    return listed


EXPERTS = (
    Expert(
        "authority",
        "inaccuracies and wrong concepts",
        {"assessment": "text", "opinion": "text", "errors": "list", "recommendations": "list"},
    ),
    Expert(
        "questioner",
        "hidden assumptions, edge cases and counter-examples",
        {"challenges": "list", "severity": "score", "improvements": "list"},
    ),
    Expert(
        "logic-analyst",
        "gaps and fallacies in the chain of reasoning",
        {"chain_analysis": "text", "validity": "score", "fallacies": "list"},
    ),
    Expert(
        "listener",
        "where the other reviewers agree and where they differ",
        {"consensus": "list", "divergence": "list", "synthesis": "text"},
        listens=True,
    ),
    Expert(
        "companion",
        "what is sound and worth keeping",
        {"encouragement": "text", "insights": "list", "areas_to_improve": "list"},
    ),
    Expert(
        "heuristic-solver",
        "a different way to solve the question, and try it: by analogy, backwards or in parts",
        {"alternatives": "list", "solutions": "list", "heuristics": "list"},
    ),
    Expert(
        "explanation-generator",
        "whether the answer can be explained, and where the explanation breaks down",
        {"simple": "text", "intermediate": "text", "detailed": "text"},
    ),
    Expert(
        "concept-analogist",
        "problems with the same structure, and what they suggest",
        {"analogies": "list", "mappings": "list", "limits": "list"},
    ),
)
