"""What long-term memory holds: users' notes, and lessons. This is a stored format."""

import time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, TypeAdapter, model_serializer

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


class Note(BaseModel):
    """A user's note. `triples` are subject, relation and object, if a model extracted them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["note"] = "note"
    id: Id
    title: str = ""
    text: str
    triples: list[tuple[str, str, str]] = []
    updated_at: FiniteFloat = Field(default_factory=time.time)

    @property
    def cues(self) -> list[str]:
        """The texts that find it by an exact match."""
        return [self.title, self.text]


class Example(BaseModel):
    """A wrong answer and its verified fix. `case` names the answer that it came from.

    `files` has the digests of those that went with the question.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    case: str
    question: str
    wrong: str
    feedback: str = ""
    right: str
    # In hindsight, the problem that the wrong answer did solve.
    solved_instead: str = ""
    files: tuple[str, ...] = ()

    @model_serializer(mode="wrap")
    def _without_unset_files(self, dump: Any) -> Any:
        """So that earlier releases can read an export."""
        return {name: it for name, it in dump(self).items() if name != "files" or it}


class Lesson(BaseModel):
    """What verified mistakes have taught about one kind of question.

    `usage_count` is how many verified answers had it in their prompt, and `successes` passed.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["lesson"] = "lesson"
    id: Id
    question_type: str
    topic: str = ""
    pattern: str = ""
    error_type: str = ""
    examples: list[Example]
    strategies: list[str] = []
    angles: list[str] = []
    usage_count: int = 0
    successes: int = 0
    retired: bool = False
    updated_at: FiniteFloat = Field(default_factory=time.time)

    @property
    def success_rate(self) -> float | None:
        return self.successes / self.usage_count if self.usage_count else None

    @property
    def title(self) -> str:
        return self.topic

    @property
    def cues(self) -> list[str]:
        return [each.question for each in self.examples]

    @property
    def text(self) -> str:
        """As a model is shown it, with the latest example."""
        lines = [
            ("Applies to", self.pattern),
            ("Mistake", self.error_type),
            *(("Do", each) for each in self.strategies),
            *(("Consider", each) for each in self.angles),
        ]
        for last in self.examples[-1:]:
            lines += [
                ("An earlier question", last.question),
                ("Its wrong answer", last.wrong),
                ("That really solved", last.solved_instead),
                ("The check said", last.feedback),
                ("Its right answer", last.right),
            ]
        return "\n".join(f"{label}: {text}" for label, text in lines if text)


Entry = Note | Lesson
ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="kind")])


def searched_text(entry: Entry) -> str:
    """A lesson is found by the questions that it is for, and not by its labels or its answers."""
    if isinstance(entry, Note):
        return f"{entry.title}\n{entry.text}"
    return "\n".join([entry.topic, entry.pattern, entry.error_type, *entry.cues])
