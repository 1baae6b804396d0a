"""Meta-knowledge: what verified answers have shown about one type of question."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from assay.core.task import Kind
from assay.memory.bandit import Record

Share = Annotated[float, Field(ge=0, le=1)]
Rounds = Annotated[int, Field(ge=1, le=1000)]


class Parameters(BaseModel):
    """The settings of the panel's loop. `tau` is the confidence that ends it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    alpha: Annotated[float, Field(gt=0)] = 1
    beta: Annotated[float, Field(ge=0)] = 1
    max_rounds: Rounds = 10
    min_rounds: Rounds = 2
    tau: Share = 0.8
    exploration: Share = 0.1

    def rounds_allowed(self, error_rate: float, confidence: float) -> int:
        """More for a type that often goes wrong, and for an answer that is in doubt."""
        wanted = self.alpha * error_rate * (1 - confidence) ** self.beta * self.max_rounds
        return min(max(math.ceil(round(wanted, 9)), self.min_rounds), self.max_rounds)


def subject_of(kind: str) -> str:
    return f"type:{kind}"


def counted(group: str, name: str, record: Record) -> dict[str, float]:
    """An arm's record as tallies."""
    return {f"{group}/{field}/{name}": float(value) for field, value in vars(record).items()}


@dataclass(frozen=True)
class Knowledge:
    """What is known about one type of question. `tallies` has those of every type, by subject."""

    kind: Kind
    tallies: Mapping[str, Mapping[str, float]]

    @property
    def runs(self) -> int:
        return round(self._own.get("runs", 0))

    @property
    def error_rate(self) -> float:
        """1 while nothing is known: it starts from one imagined error."""
        return (self._own.get("errors", 0) + 1) / (self.runs + 1)

    @property
    def mean_confidence(self) -> float | None:
        rated = self._own.get("rated", 0)
        return self._own["confidence"] / rated if rated else None

    @property
    def parameters(self) -> Parameters:
        """The defaults, and any that were set for this type."""
        own, names = self._own, Parameters.model_fields
        chosen = {name: own[f"set/{name}"] for name in names if own.get(f"is_set/{name}")}
        return Parameters.model_validate(chosen)

    def records(self, group: str, *, elsewhere: bool = False) -> defaultdict[str, Record]:
        """Those of the `expert`s, the `strategy`s or `recall`, on this type or on the others."""
        found: defaultdict[str, Record] = defaultdict(Record)
        for subject, tallies in self.tallies.items():
            if (subject != subject_of(self.kind)) == elsewhere:
                for key, value in tallies.items():
                    if key.startswith(f"{group}/") and value:
                        _, field, name = key.split("/", 2)
                        found[name] += Record(**{field: value})
        return found

    def to_dict(self) -> dict[str, Any]:
        experts = sorted(self.records("expert").items(), key=lambda e: (-e[1].success_rate, e[0]))
        return {
            "runs": self.runs,
            "error_rate": self.error_rate,
            "mean_confidence": self.mean_confidence,
            "experts": {name: vars(record) for name, record in experts},
            "recommended_experts": [name for name, record in experts[:3] if record.wins],
            "parameters": self.parameters.model_dump(),
        }

    @property
    def _own(self) -> Mapping[str, float]:
        return self.tallies.get(subject_of(self.kind), {})
