"""What a strategy is given and what it returns."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import Enum
from functools import partial
from html import escape
from typing import Any, Literal, Protocol, get_args

from pydantic_core import to_jsonable_python

from assay.core.arguments import require_choice, require_switch, require_text
from assay.core.attached import AttachedFile, Files, files_of
from assay.core.describe import describe_usage
from assay.core.errors import UsageError
from assay.core.expert import Expert, listed_experts
from assay.core.first_draft import FirstDraft
from assay.core.generation import Generation, GenerationKeywords
from assay.core.key import key_of
from assay.core.labels import LabelChoice, Labels, labels_of
from assay.core.logprobs import Logprobs
from assay.core.model import Model
from assay.core.option import option
from assay.core.own_text import OwnText
from assay.core.passage import Passage
from assay.core.revision import REVISION
from assay.core.schema import Schema
from assay.core.tool import Tools, Toolset, listed_tools
from assay.core.usage import Usage

Kind = Literal["general", "math", "logic", "knowledge", "code"]
KINDS: tuple[Kind, ...] = get_args(Kind)

Status = Literal["verified", "answered", "failed", "abstained"]


@dataclass(frozen=True)
class Verdict:
    """An assessment of one answer; true only if it passed.

    `passed` is None if the assessor could not tell. `score`, from 0 to 1, ranks failing answers.
    """

    passed: bool | None
    feedback: str = ""
    score: float | None = None
    source: Literal["verifier", "human", "judge", "self"] = "verifier"

    def __bool__(self) -> bool:
        return self.passed is True


class Check(Protocol):
    """A verifier as a strategy sees it."""

    @property
    def hint(self) -> str:
        """Tells the model what shape of answer is checked."""

    @property
    def output_schema(self) -> dict[str, Any] | None:
        """A JSON Schema that every passing answer matches, if there is one."""

    def extract(self, reply: str) -> str:
        """The part of a reply that is checked."""

    async def verify(self, answer: str) -> Verdict:
        """Check an answer exactly as given. Inside a run this is a journaled step."""

    async def __call__(self, reply: str) -> Verdict:
        """Extract the answer from a reply, and verify it."""


@dataclass(frozen=True, kw_only=True)
class NearExample:
    """A verified example that was recalled.

    It is `of_this_task` unless its template or column says otherwise. It is `alike` if its subject
    is near the question's, and the `same` if it was asked in just the same words.
    """

    id: str
    text: str
    answer: str
    of_this_task: bool = True
    alike: bool = True
    same: bool = False


@dataclass(frozen=True, kw_only=True)
class Recalled:
    """What memory had for a question: `text` for the prompt, its entries' ids, and the tallies.

    `passages` are the notes, and `examples` the verified examples, the nearest first.
    `withheld` means that lessons were left out, to learn whether they help. `learns` means that a
    verified result will be recorded.
    """

    namespace: str | None = None
    text: str = ""
    notes: Sequence[str] = ()
    lessons: Sequence[str] = ()
    passages: Sequence[Passage] = ()
    examples: Sequence[NearExample] = ()
    withheld: bool = False
    learns: bool = False
    tallies: Mapping[str, Mapping[str, float]] = field(default_factory=dict)


_require_string = partial(require_text, empty=True)


def _trimmed(text: Any) -> Any:
    return text.strip() or None if isinstance(text, str) else text


def _require_entailment(name: str, value: Any) -> None:
    if not re.fullmatch("auto|none|judge|nli(:.+)?", str(value)):
        raise UsageError(f"{name} is auto, none, judge, nli or nli:MODEL, not {value!r}.")


def _schema_of(shape: Any) -> Schema | None:
    return shape if shape is None or isinstance(shape, Schema) else Schema(shape)


def _paths(given: Any) -> tuple[str, ...]:
    paths = [given] if isinstance(given, str) else given or ()
    if not isinstance(paths, Sequence) or not all(isinstance(it, str) for it in paths):
        raise UsageError('free_text is a list of fields, such as ["summary", "items.note"].')
    return tuple(paths)


@dataclass(frozen=True, kw_only=True)
class TaskOptions(Generation):
    """The options that reach a strategy as they were given."""

    kind: Kind = option("general", check=partial(require_choice, KINDS), pin="apart")
    tools: tuple[Callable[..., Any] | Toolset, ...] = option((), convert=listed_tools, pin="apart")
    instructions: str = option("", check=_require_string)
    solution_format: str = option("", check=_require_string)
    criteria: str | None = option(None, convert=_trimmed, check=_require_string)
    judge: str | Model | None = option(None, convert=_trimmed, pin="strategy")
    entailment: str = option("auto", check=_require_entailment, pin="strategy")
    experts: tuple[Expert, ...] = option((), convert=listed_experts, pin="apart")
    labels: Labels | None = option(None, convert=labels_of)
    schema: Schema | None = option(None, convert=_schema_of)
    free_text: tuple[str, ...] = option((), convert=_paths)
    key: Callable[[Any], Any] | None = option(None, convert=key_of, pin="apart")
    files: tuple[AttachedFile, ...] = option((), convert=files_of, pin="apart")
    grounded: bool = option(False, check=require_switch)
    show_tests: bool = option(False, check=require_switch)


class TaskKeywords(GenerationKeywords, total=False):
    kind: Kind
    tools: Tools | None
    instructions: str
    solution_format: str
    criteria: str | None
    judge: str | Model | None
    entailment: str
    experts: Iterable[Expert]
    labels: LabelChoice | None
    schema: Any
    free_text: Sequence[str]
    key: Callable[[Any], Any] | str | None
    files: Files | None
    grounded: bool
    show_tests: bool


@dataclass(frozen=True, kw_only=True)
class Task(TaskOptions):
    """A question and the means to answer it. It never holds the gold answer."""

    question: str
    models: tuple[Model, ...]
    verifier: Check | None = None
    scorer: Check | None = None
    prompts: Mapping[str, str] = field(default_factory=dict)
    recalled: Recalled = field(default_factory=Recalled)
    _row: OwnText | None = field(default=None, repr=False)
    _draft: FirstDraft | None = field(default=None, repr=False)
    _revision: int = field(default=REVISION, repr=False)

    @property
    def _own(self) -> OwnText:
        return self._row or OwnText(self.question)


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One try at the answer, or a step towards it. With `error` set, `text` is at most a fragment.

    `verdict` is the verifier's. `score` and `critique` are the scorer's or the judge's.
    `confidence` is the model's own report. `logprobs` are of the whole reply that `text` is from.
    `edits` tells apart the changes that tools had made to the workspace by then. `sources` are
    the passages that were found to support it.
    """

    model: str
    text: str
    verdict: Verdict | None = None
    action: str = "answer"
    error: str | None = None
    label: str | None = None
    round: int | None = None
    score: float | None = None
    critique: str = ""
    confidence: float | None = None
    output_tokens: int | None = None
    logprobs: Logprobs | None = None
    edits: str | None = None
    sources: tuple[Passage, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """The best answer found, how far to trust it, and what it cost.

    `value` is the label or the validated record. `fields` has a confidence for each of a record's
    fields, by its path, if there is one. `sources` are the passages that the answer rests on: with
    `grounded` those that were found to support it, and otherwise the recalled notes. `answered_by`
    names the stage of a policy, or the model of a matched batch, that gave the answer.
    """

    answer: str
    short_answer: str | None = None
    status: Status = "answered"
    confidence: float | None = None
    calibrated: bool = False
    confidence_source: str | None = None
    stop_reason: str = "answered"
    history: list[Attempt] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    run_id: str = ""
    value: Any = None
    fields: dict[str, float] = field(default_factory=dict)
    sources: list[Passage] = field(default_factory=list)
    answered_by: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The outcome as plain data, as `assay solve --json` prints it."""
        return asdict(replace(self, value=None)) | {"value": self.plain_value()}

    def _repr_html_(self) -> str:
        """For a notebook: the answer, how far to trust it, and its cost."""
        facts = [
            self.status,
            *[f"confidence {self.confidence or 0:.2f}"] * (self.confidence is not None),
        ]
        facts += ["uncalibrated"] * (self.confidence is not None and not self.calibrated)
        about = f"{', '.join(facts)}: {describe_usage(self.usage)}"
        answer = f'<pre style="white-space: pre-wrap">{escape(self.answer)}</pre>'
        return f"{answer}<small>{escape(about)}</small>"

    def plain_value(self) -> Any:
        """`value` as JSON data. An Enum's member is its label."""
        if isinstance(self.value, Enum) and self.short_answer is not None:
            return self.short_answer
        return to_jsonable_python(self.value, fallback=str, inf_nan_mode="strings")


Strategy = Callable[[Task], Awaitable[Outcome | str]]
