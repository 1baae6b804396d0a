"""OpenAI's Chat Completions format, to a `SolveRequest` and from an `Outcome`."""

import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from assay.core.errors import UsageError
from assay.core.model import Message
from assay.core.task import Kind, Outcome
from assay.server.service import SolveRequest

# Values that ask for what happens anyway. Any other value of these is refused.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "frequency_penalty": (0,),
    "presence_penalty": (0,),
    "logprobs": (False,),
    "logit_bias": ({},),
    "stop": ([],),
    "store": (False,),
    "tools": ([],),
    "tool_calls": ([],),
    "annotations": ([],),
    "tool_choice": ("none", "auto"),
    "parallel_tool_calls": (True, False),
    "modalities": (["text"],),
    "include_obfuscation": (False,),
}


class Strict(BaseModel):
    """The base of request bodies: a null counts as absent, and an unknown field is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {k: v for k, v in data.items() if v is not None and v not in _NEUTRAL.get(k, ())}


class _Part(Strict):
    """One part of a message's content."""

    type: Literal["text"]
    text: str


class _Message(Strict):
    """A chat message. Plain text is read as one part."""

    role: Literal["system", "developer", "user", "assistant"]
    content: list[_Part]
    name: str = ""

    @model_validator(mode="before")
    @classmethod
    def _in_parts(cls, data: Any) -> Any:
        plain = isinstance(data, dict) and isinstance(data.get("content"), str)
        return data | {"content": [{"type": "text", "text": data["content"]}]} if plain else data

    @property
    def text(self) -> str:
        said = "\n".join(each.text for each in self.content)
        return f"{self.name}: {said}" if self.name and self.role == "user" else said


class _JsonSchema(Strict):
    """The `json_schema` of a `response_format`."""

    name: str = ""
    description: str = ""
    strict: bool = True
    shape: dict[str, Any] = Field(alias="schema")


class _Format(Strict):
    """A request's `response_format`."""

    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: _JsonSchema | None = None

    @property
    def shape(self) -> dict[str, Any] | None:
        if (self.type == "json_schema") != (self.json_schema is not None):
            raise UsageError("response_format has a json_schema just when that is its type.")
        if given := self.json_schema:
            return ({"description": given.description} if given.description else {}) | given.shape
        return {"type": "object"} if self.type == "json_object" else None


class _Streaming(Strict):
    """A request's `stream_options`."""

    include_usage: bool = False


class _Extras(Strict):
    """Assay's own fields in a request."""

    type: Kind | None = None
    labels: list[str | int] | dict[str, str] | None = None
    free_text: list[str] | None = None


class Chat(Strict):
    """A chat request. `user` and `metadata` say nothing about the answer, and are not kept."""

    model: str
    messages: Annotated[list[_Message], Field(min_length=1)]
    stream: bool = False
    stream_options: _Streaming = _Streaming()
    response_format: _Format = _Format()
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high"] | None = None
    seed: int | None = None
    user: str = ""
    metadata: dict[str, str] = {}
    assay: _Extras = _Extras()

    def to_request(self) -> SolveRequest:
        system = [each.text for each in self.messages if each.role in ("system", "developer")]
        turns = [each for each in self.messages if each.role in ("user", "assistant")]
        if not turns or turns[-1].role != "user":
            raise UsageError("The last message, system messages apart, has to be the user's.")
        *earlier, question = turns
        return SolveRequest(
            name=self.model,
            question=question.text,
            turns=tuple(
                Message("user" if it.role == "user" else "assistant", it.text) for it in earlier
            ),
            schema=self.response_format.shape,
            options={
                "kind": self.assay.type,
                "labels": self.assay.labels,
                "free_text": self.assay.free_text,
                "instructions": "\n\n".join(system),
                "max_tokens": self.max_completion_tokens or self.max_tokens,
                "temperature": self.temperature,
                "top_p": self.top_p,
                "reasoning": "off" if self.reasoning_effort == "none" else self.reasoning_effort,
                "seed": self.seed and self.seed % 2**64,
            },
        )

    def completion(self, outcome: Outcome) -> dict[str, Any]:
        message = {"role": "assistant", "content": outcome.answer, "refusal": None}
        choice = _choice(_finish(outcome), message=message)
        return self._frame(
            outcome, "chat.completion", [choice], _usage(outcome), summary_of(outcome)
        )

    def chunks(self, outcome: Outcome) -> Iterator[dict[str, Any]]:
        """The answer is known only at the end, so it comes in one piece."""
        kind, delta = "chat.completion.chunk", {"role": "assistant", "content": outcome.answer}
        yield self._frame(outcome, kind, [_choice(None, delta=delta)])
        last = _choice(_finish(outcome), delta={})
        yield self._frame(outcome, kind, [last], None, summary_of(outcome))
        if self.stream_options.include_usage:
            yield self._frame(outcome, kind, [], _usage(outcome))

    def _frame(
        self, outcome: Outcome, kind: str, choices: list[Any], usage: Any = None, extra: Any = None
    ) -> dict[str, Any]:
        head = {"id": f"chatcmpl-{outcome.run_id}", "object": kind, "created": int(time.time())}
        body = {"model": self.model, "choices": choices, "usage": usage}
        return head | body | ({"assay": extra} if extra else {})


def summary_of(outcome: Outcome) -> dict[str, Any]:
    names = ("status", "short_answer", "confidence", "calibrated", "stop_reason", "run_id")
    spent = {"calls": outcome.usage.calls, "cost_usd": outcome.usage.cost_usd}
    typed = {"value": outcome.plain_value(), "fields": outcome.fields}
    return {name: getattr(outcome, name) for name in names} | typed | spent


def _choice(finish: str | None, **part: Any) -> dict[str, Any]:
    return {"index": 0, **part, "logprobs": None, "finish_reason": finish}


def _finish(outcome: Outcome) -> str:
    return {"cut_off": "length", "refused": "content_filter"}.get(outcome.stop_reason, "stop")


def _usage(outcome: Outcome) -> dict[str, Any]:
    usage = outcome.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }
