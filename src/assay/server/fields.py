"""What OpenAI's two request formats share, and the fate of each field that Assay cannot apply.

A field is ignored if the answer is still what the caller asked for. Otherwise it is refused.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

from assay.core.attached import AttachedFile, within_limits
from assay.core.errors import UsageError
from assay.core.file_message import FileMessage
from assay.core.model import Message
from assay.core.task import Kind
from assay.server.answer import ReplyWriter
from assay.server.faults import HttpError
from assay.server.service import SolveRequest
from assay.server.uploads import uploaded

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Names = tuple[str, ...]
# For each field: why it is refused, and then any values of it that ask for nothing.
Refusals = Mapping[str, tuple[Any, ...]]

NO_TOOLS = "Assay does not call a caller's tools"
ONLY_FILES = "See the attached."  # the words of a message that has none
_NEAREST_EFFORT: dict[Effort | None, str] = {"none": "off", "xhigh": "high", "max": "high"}
_LEAST_TOP_P = 1e-6  # like 0, it leaves only the likeliest token


def unsupported(name: str, why: str) -> HttpError:
    return HttpError(400, "unsupported_parameter", f"{name} is not supported: {why}.", name)


class Strict(BaseModel):
    """The base of request bodies: a null counts as absent, and an unknown field is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    ignored: ClassVar[Names] = ()
    refused: ClassVar[Refusals] = {}

    @model_validator(mode="before")
    @classmethod
    def _what_applies(cls, data: Any) -> Any:
        return cls._applying(data)

    @classmethod
    def _applying(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        given = {k: v for k, v in data.items() if v is not None and k not in cls.ignored}
        for name, (why, *neutral) in cls.refused.items():
            if name in given and given.pop(name) not in neutral:
                raise unsupported(name, why)
        return given


class _Part(Strict):
    """One part of a message's content."""

    ignored: ClassVar[Names] = (
        "annotations",
        "logprobs",
        "parsed",
        "prompt_cache_breakpoint",
        "cache_control",
    )
    ignored += ("detail",)
    refused: ClassVar[Refusals] = {
        "file_id": ("Assay keeps no uploads, so send the content itself, as a data: URL",),
        "file_url": ("Assay fetches no URL, so send the content itself, in file_data",),
    }

    type: Literal[
        "text",
        "input_text",
        "output_text",
        "refusal",
        "image_url",
        "input_image",
        "file",
        "input_file",
    ]
    text: str | None = Field(None, validation_alias=AliasChoices("text", "refusal"))
    image_url: str | None = Field(None, validation_alias=AliasChoices("image_url", "url"))
    file_data: str | None = None
    filename: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _what_applies(cls, data: Any) -> Any:
        """Chat Completions nests the fields that Responses has at the top."""
        for name in ("image_url", "file"):
            if isinstance(data, dict) and isinstance(data.get(name), dict):
                data = {key: it for key, it in data.items() if key != name} | data[name]
        return cls._applying(data)

    @model_validator(mode="after")
    def _has_its_content(self) -> Self:
        held = {"text": self.text, "image_url": self.image_url, "file_data": self.file_data}
        own = (
            "image_url" if "image" in self.type else "file_data" if "file" in self.type else "text"
        )
        if [name for name, value in held.items() if value is not None] != [own]:
            raise ValueError(f"a part of type {self.type} has {own}, and no other content")
        return self

    def file(self) -> AttachedFile | None:
        if self.text is not None:
            return None
        return uploaded(self.image_url or self.file_data or "", self.filename, "file" in self.type)


class Turn(Strict):
    """A message from the caller, or an earlier reply that it sends back. Text is one part."""

    ignored: ClassVar[Names] = ("id", "type", "status", "phase", "annotations", "parsed")
    ignored += ("reasoning", "reasoning_content")
    refused: ClassVar[Refusals] = {
        "tool_calls": (NO_TOOLS, []),
        "tool_call_id": (NO_TOOLS,),
        "function_call": (NO_TOOLS,),
        "audio": ("a message holds text, pictures and files",),
    }

    role: Literal["system", "developer", "user", "assistant"]
    content: list[_Part]
    refusal: str = ""
    name: str = ""

    @model_validator(mode="before")
    @classmethod
    def _in_parts(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        said = data.get("refusal") if data.get("content") is None else data["content"]
        return data | {"content": [{"type": "text", "text": said}]} if type(said) is str else data

    @property
    def text(self) -> str:
        said = "\n".join(each.text for each in self.content if each.text is not None)
        said = ONLY_FILES if self.has_files and not said.strip() else said
        return f"{self.name}: {said}" if self.name and self.role == "user" else said

    @property
    def has_files(self) -> bool:
        return any(each.text is None for each in self.content)

    def files(self) -> tuple[AttachedFile, ...]:
        return within_limits(filter(None, (each.file() for each in self.content)))

    def message(self) -> Message:
        if self.has_files:
            return FileMessage("user", self.text, files=self.files())
        return Message("user" if self.role == "user" else "assistant", self.text)


class NamedSchema(Strict):
    """A JSON Schema as a request gives it."""

    ignored = ("name", "strict")

    description: str = ""
    given: dict[str, Any] = Field(default={"type": "object"}, alias="schema")

    @property
    def shape(self) -> dict[str, Any]:
        return ({"description": self.description} if self.description else {}) | self.given


class _Streaming(Strict):
    """A request's `stream_options`."""

    ignored = ("include_obfuscation",)

    include_usage: bool = False


class _Caching(Strict):
    """A request's `prompt_cache_options`."""

    ignored = ("mode", "ttl", "comparison_response_id")
    refused: ClassVar[Refusals] = {"prewarm": ("every request is answered, and paid for", False)}


class _Extras(Strict):
    """Assay's own fields in a request."""

    type: Kind | None = None
    labels: list[str | int] | dict[str, str] | None = None
    free_text: list[str] | None = None


class ApiRequest(Strict):
    """A request in either format. It may offer tools, as long as it does not require their use."""

    ignored: ClassVar[Names] = ("user", "safety_identifier", "store", "service_tier")
    ignored += ("tools", "parallel_tool_calls", "prompt_cache_key", "prompt_cache_retention")
    refused: ClassVar[Refusals] = {
        "frequency_penalty": ("Assay cannot pass it to every model", 0),
        "presence_penalty": ("Assay cannot pass it to every model", 0),
        "moderation": ("Assay moderates nothing",),
    }

    model: str
    stream: bool = False
    stream_options: _Streaming = _Streaming()
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    top_logprobs: Annotated[int, Field(ge=0)] = 0
    tool_choice: str | dict[str, Any] = "auto"
    prompt_cache_options: _Caching = _Caching()
    metadata: dict[str, Any] = {}
    assay: _Extras = _Extras()

    @model_validator(mode="after")
    def _forces_no_tool(self) -> Self:
        match self.tool_choice:
            case "auto" | "none" | {"mode": "auto"} | {"allowed_tools": {"mode": "auto"}}:
                return self
        raise unsupported("tool_choice", f"{NO_TOOLS}, so it can only be auto or none")

    @property
    def stops(self) -> tuple[str, ...]:
        return ()

    @abstractmethod
    def writer(self, run_id: str) -> ReplyWriter: ...

    @abstractmethod
    def to_request(self, answer_of: Callable[[str], str | None]) -> SolveRequest:
        """`answer_of` reads an earlier run's answer from the store."""

    def _asking(
        self,
        messages: Sequence[Turn],
        schema: dict[str, Any] | None,
        effort: Effort | None,
        **options: Any,
    ) -> SolveRequest:
        system = [each.text for each in messages if each.role in ("system", "developer")]
        turns = [each for each in messages if each.role in ("user", "assistant")]
        if not turns or turns[-1].role != "user":
            raise UsageError("The last message, system messages apart, has to be the user's.")
        if any(each.has_files and each.role != "user" for each in messages):
            raise UsageError("Only a user's message can hold pictures and files.")
        *earlier, question = turns
        return SolveRequest(
            name=self.model,
            question=question.text,
            files=question.files(),
            turns=tuple(each.message() for each in earlier),
            schema=schema,
            options={
                "kind": self.assay.type,
                "labels": self.assay.labels,
                "free_text": self.assay.free_text,
                "instructions": "\n\n".join(system),
                "temperature": self.temperature,
                "top_p": _LEAST_TOP_P if self.top_p == 0 else self.top_p,
                "reasoning": _NEAREST_EFFORT.get(effort, effort),
                **options,
            },
        )
