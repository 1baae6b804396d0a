"""What memory holds: notes, lessons and verified examples. This is a stored format."""

import time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, TypeAdapter, model_serializer

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


class FilePlace(BaseModel):
    """Where a note was read: a `file` as the user named it, its real `path`, and a PDF's `page`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    file: str
    path: str
    page: int | None = None


class Note(BaseModel):
    """A user's note. `triples` are subject, relation and object, if a model extracted them.

    It has no `places` if it was added as text.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["note"] = "note"
    id: Id
    title: str = ""
    text: str
    triples: list[tuple[str, str, str]] = []
    updated_at: FiniteFloat = Field(default_factory=time.time)
    places: tuple[FilePlace, ...] = ()

    @model_serializer(mode="wrap")
    def _as_released(self, dump: Any) -> Any:
        return _without_unset(dump(self), "places")

    @property
    def cues(self) -> list[str]:
        """The texts that find it by an exact match."""
        return [self.title, self.text]


class Example(BaseModel):
    """A wrong answer and its verified fix. `case` names the answer that it came from.

    `files` has the digests of those that went with the question. `own_text` is the question
    without its template, if it had one.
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
    own_text: str = ""

    @model_serializer(mode="wrap")
    def _as_released(self, dump: Any) -> Any:
        return _without_unset(dump(self), "files", "own_text")

    @property
    def cue(self) -> str:
        return self.own_text or self.question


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
        return [each.cue for each in self.examples]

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


class VerifiedExample(BaseModel):
    """A question's own text with its right answer, from a labelled row or from feedback.

    `template` worded the question, if that is known, and `files` has the digests of those that went
    with it. It came from the gold `column` of a table, or from the answer that `case` names.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["example"] = "example"
    id: Id
    question: str
    answer: str
    template: str = ""
    files: tuple[str, ...] = ()
    column: str = ""
    case: str = ""
    updated_at: FiniteFloat = Field(default_factory=time.time)

    @property
    def title(self) -> str:
        return ""

    @property
    def cues(self) -> list[str]:
        return [self.question]

    @property
    def text(self) -> str:
        return f"{self.question}\nAnswer: {self.answer}"


Entry = Note | Lesson | VerifiedExample
ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="kind")])


def searched_text(entry: Entry) -> str:
    """A lesson is found by the questions that it is for, and not by its labels or its answers."""
    if isinstance(entry, Note):
        return f"{entry.title}\n{entry.text}"
    if isinstance(entry, VerifiedExample):
        return entry.question
    return "\n".join([entry.topic, entry.pattern, entry.error_type, *entry.cues])


def _without_unset(data: dict[str, Any], *later: str) -> dict[str, Any]:
    """So that an entry which needs none of the `later` fields is stored as it always was."""
    return {name: it for name, it in data.items() if it or name not in later}
