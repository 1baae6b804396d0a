"""What a policy's file holds. This is a stored format.

The seal covers values that differ from the defaults. So comments and layout are free, a new field
needs a default, and a default can change only with the version.
"""

import json
import re
import tomllib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import tomlkit
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from assay.core.arguments import problems
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.keys import masked_data
from assay.core.revision import REVISION
from assay.core.task import Kind
from assay.policy.calibration import look_up

FORMAT, VERSION = "assay-policy", 1
_HEADER = """\
# The stages run in order. Each samples its models in turn until an answer is `lead` votes ahead,
# and answers if that lead, over the samples drawn, reaches `answer_at`. If none does, it abstains.
# Where the `signal` is "probability", each vote counts for the probability of its answer. Where it
# is "classifier", the lead is that of the classifier's first label. `confidence` pairs the lead
# with the chance that the promise is kept on such an answer. An edit voids the promise.
"""
_PINS_WITH_A_FIELD = (
    *("instructions", "solution_format", "criteria", "max_tokens", "judge", "entailment"),
    *("disable_thinking", "local_int8"),
)

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=1000)]
Signal = Literal["agreement", "probability", "classifier"]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Stage(_Table):
    """A vote of at most `samples`, the classifier, or a `strategy` that gives its own confidence.

    Its `signal` is held against `answer_at`.
    """

    models: Annotated[tuple[str, ...], Field(max_length=100)] = ()
    strategy: str | None = None
    samples: Count | None = None
    lead: Count | None = None
    signal: Signal = "agreement"
    answer_at: Share
    confidence: tuple[tuple[Share, Share], ...] = ()

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.is_classifier:
            if self.models or self.strategy or self.samples or self.lead:
                raise ValueError("the classifier's stage has no models, samples, lead or strategy")
        elif not self.models:
            raise ValueError("a stage needs models")
        elif [self.samples is None, self.lead is None] != [self.strategy is not None] * 2:
            raise ValueError("a stage has either samples and lead, or a strategy")
        return self

    @classmethod
    def one_call(cls, model: str, signal: Signal = "agreement") -> Self:
        return cls(models=(model,), samples=1, lead=1, signal=signal, answer_at=0)

    @property
    def is_classifier(self) -> bool:
        return self.signal == "classifier"

    @property
    def author(self) -> str:
        """For `answered_by`."""
        return str(self) if self.strategy else ", ".join(self.models) or "classifier"

    def chance_at(self, signal: float) -> float | None:
        """None outside what was measured. A probability or a margin of 0 stands for none."""
        if not self.confidence:
            return None
        if self.signal != "agreement" and (signal == 0 or signal < self.confidence[0][0]):
            return None
        return look_up(self.confidence, signal)

    def at(self, threshold: float) -> Self:
        return self.model_copy(update={"answer_at": threshold})

    def __str__(self) -> str:
        models = ", ".join(self.models)
        if self.is_classifier:
            return "the classifier"
        if self.strategy:
            return f"{self.strategy} with {models}"
        if self.samples == self.lead:
            return (
                f"{'one call to' if self.samples == 1 else f'{self.samples} samples of'} {models}"
            )
        return f"a vote of {models}, until a lead of {self.lead} (at most {self.samples} samples)"


class MemorySnapshot(_Table):
    """Names the frozen memory that is saved beside a policy."""

    digest: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    embedder: str | None = None

    @property
    def file_name(self) -> str:
        return f"memory-{self.digest[:12]}.jsonl"


class ClassifierFile(_Table):
    """Names the classifier that is saved beside a policy."""

    digest: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]

    @property
    def file_name(self) -> str:
        return f"classifier-{self.digest[:12]}.json"


class SharedFile(_Table):
    """A file that went with every question, and where it was then."""

    path: str
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Setup(_Table):
    """The conditions of the measurement. `needs` are what the caller brings, such as a check.

    `prompts` has all that it uses, in full. Release 0.1.0 wrote only those of a vote, and for a
    named strategy one digest, `all_prompts`. `options` has the pinned values that have no field
    here, and `digests` what cannot be written down, as `check` and `check_prompt` do for the check.
    `files` has the digests of those that a user's function read, and `openings` those of its first
    request. `reader` is the version of the reader of answers, and `revision` that of the
    strategies. What is None did not matter.
    `additions` are the columns that joined its questions as passages or criteria.
    `own_files` says how many of the questions had files beside the `shared_files`.
    `first_temperature` is that of each model's first sample, if it has its own.
    """

    tuned_with: tuple[str, ...]
    kinds: Annotated[tuple[Kind, ...], Field(min_length=1)]
    temperature: Annotated[float, Field(ge=0)]
    servers: dict[str, str] = {}
    needs: tuple[str, ...] = ()
    check: str | None = None
    check_prompt: str | None = None
    instructions: str = ""
    solution_format: str = ""
    criteria: str | None = None
    max_tokens: PositiveInt | None = None
    disable_thinking: bool = False
    local_int8: bool | None = None
    judge: str | None = None
    entailment: str | None = None
    all_prompts: str | None = None
    prompts: dict[str, str] = {}
    memory: MemorySnapshot | None = None
    options: dict[str, str | bool | int | float | dict[Literal["json"], str]] = {}
    digests: dict[str, str] = {}
    files: dict[str, str] = {}
    openings: dict[str, tuple[str, ...]] = {}
    reader: PositiveInt = 1
    revision: Annotated[int, Field(ge=1, le=REVISION)] = 1
    additions: tuple[str, ...] = ()
    shared_files: tuple[SharedFile, ...] = ()
    own_files: Literal["none", "some", "all"] = "none"
    first_temperature: Annotated[float, Field(ge=0)] | None = None
    classifier: ClassifierFile | None = None

    @classmethod
    def with_pins(cls, pins: Mapping[str, Any], **values: Any) -> Self:
        """TOML has no null, so a table or a list is written as JSON."""
        options = {
            name: {"json": json.dumps(value)} if isinstance(value, dict | list) else value
            for name, value in pins.items()
            if name not in _PINS_WITH_A_FIELD
        }
        own = {name: pins[name] for name in _PINS_WITH_A_FIELD if name in pins}
        return cls.model_validate(masked_data({**values, **own, "options": options}))

    @property
    def pins(self) -> dict[str, Any]:
        """The values of options and settings that it was tuned with."""
        own = self.model_dump(include={*_PINS_WITH_A_FIELD}, exclude_none=True)
        return own | {
            name: json.loads(value["json"]) if isinstance(value, dict) else value
            for name, value in self.options.items()
        }


class MeanCost(_Table):
    """What a question took on average, when the questions averaged `question_bytes`."""

    calls: NonNegativeFloat
    tokens: NonNegativeFloat
    usd: NonNegativeFloat | None = None
    question_bytes: NonNegativeFloat


class Promise(_Table):
    """What a policy was certified to do.

    `max_error` is among the answered questions, and `min_accuracy` among all. They are shares `of`
    whole answers, or of a record's fields on average. `min_agreement` is the share of answers that
    are those of the model to `match`. `run` drew the samples.
    """

    says: str
    max_error: Share | None = None
    min_accuracy: Share | None = None
    match: str | None = None
    min_agreement: Share | None = None
    confidence_level: Share
    of: Literal["answers", "fields"] = "answers"
    run: str
    seal: str
    cost: MeanCost | None = None

    @property
    def mean_cost(self) -> MeanCost | None:
        """Releases up to 0.3 put only tokens and dollars on record, in words. 0 is then unknown."""
        said = re.search(r"about ([\d,.]+) tokens(?: and \$([\d,.]+))? each", self.says)
        if self.cost or not said:
            return self.cost
        tokens, usd = (each and float(each.replace(",", "")) for each in said.groups())
        return MeanCost(calls=0, tokens=tokens or 0, usd=usd or None, question_bytes=0)


class Document(_Table):
    """The whole of a policy's file."""

    promise: Promise | None = None
    stages: Annotated[tuple[Stage, ...], Field(min_length=1, max_length=20)]
    setup: Setup

    @model_validator(mode="after")
    def _has_its_classifier(self) -> Self:
        if not self.setup.classifier and any(each.is_classifier for each in self.stages):
            raise ValueError("a stage is the classifier, and the setup names none")
        return self

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(name for stage in self.stages for name in stage.models))

    @property
    def digest(self) -> str:
        return digest_of(self._values(exclude={"promise": {"seal"}}))[:16]

    @property
    def id(self) -> str | None:
        return f"{self.promise.run}/{self.promise.seal}" if self.promise else None

    def sealed(self, **promise: Any) -> "Document":
        draft = self.model_copy(update={"promise": Promise(**promise, seal="")})
        return self.model_copy(update={"promise": Promise(**promise, seal=draft.digest)})

    def as_toml(self) -> str:
        return _HEADER + tomlkit.dumps({"format": FORMAT, "version": VERSION, **self._values()})

    @classmethod
    def from_toml(cls, text: str, name: str) -> Self:
        try:
            values = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise UsageError(f"{name} is not valid TOML: {error}.") from None
        if values.pop("format", None) != FORMAT:
            raise UsageError(f"{name} is not a policy. `assay tune` writes one.")
        if (version := values.pop("version", None)) != VERSION:
            raise UsageError(f"{name} has version {version!r}, and this Assay reads {VERSION}.")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UsageError(
                f"{name}: {problems(error)[0].replace('Value error, ', '')}."
            ) from None

    def _values(self, **options: Any) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True, **options)


def digest_of_export(export: str) -> str:
    return digest_of(export.replace("\r\n", "\n").strip())
