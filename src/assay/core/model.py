"""A model takes one request and gives one reply. Retries, budgets and the journal sit above it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from assay.core.attachment import Attachment, any_model_tokens
from assay.core.errors import RequestError
from assay.core.generation import Generation, Reasoning
from assay.core.logprobs import Logprobs
from assay.core.stream import ReplyStream
from assay.core.throttle import Throttle
from assay.core.tool_call import ToolCall as ToolCall
from assay.core.usage import Pricing, Tokens

# Room for what a chat template adds: a default system prompt, each message's markers, the
# explanation of how to call tools, and the wrapping of each tool and each call.
TEMPLATE_TOKENS = 80
MESSAGE_TOKENS = 8
TOOLS_TOKENS = 200
CALL_TOKENS = 24

Finish = Literal["stop", "length", "refused"]


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as the model sees it. `parameters` is the JSON Schema of an object."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Message:
    """An assistant's message may hold `tool_calls`; a tool's message holds the one it `answers`.

    `extras` is what came with the reply that this message repeats. A user's may have `attachments`.
    """

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    answers: ToolCall | None = None
    extras: dict[str, Any] | None = None
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True, slots=True)
class Request:
    """What a model is asked. A setting that is None is left to the model."""

    messages: tuple[Message, ...]
    schema: dict[str, Any] | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    tools: tuple[ToolSpec, ...] = ()
    reasoning: Reasoning | None = None
    extra_body: Mapping[str, Any] | None = None
    logprobs: bool | None = None

    @property
    def prompt(self) -> str:
        """The text of the last message."""
        return self.messages[-1].content

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        """Those of all its messages, in order."""
        return tuple([each for message in self.messages for each in message.attachments])


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model wrote, without its reasoning. `tokens` is None if the server did not count.

    `extras` is JSON data that the provider wants back with the results of `tool_calls`, such as
    the signature of its thinking. `cost_usd` is the cost if the server states it. The tokens in
    `logprobs` spell `text`.
    """

    text: str
    tokens: Tokens | None = None
    finish: Finish = "stop"
    tool_calls: tuple[ToolCall, ...] = ()
    extras: dict[str, Any] | None = None
    cost_usd: float | None = None
    logprobs: Logprobs | None = None


class Model(ABC):
    """One model at one provider.

    `name` identifies it in the journal, so it holds no key or address. `default_max_tokens` is
    the cap that applies when a request sets none, if that is known. `timeout` limits one try.
    Set `sees_images` or `reads_pdfs` if `complete` sends on such `attachments` of a message.
    """

    name: str
    pricing: Pricing | None = None
    default_max_tokens: int | None = None
    timeout: float | None = None
    sees_images: bool = False
    reads_pdfs: bool = False
    _throttle: Throttle | None = None  # shared by every model of its endpoint
    _origin: str | None = None  # the same for all the names of one model at one server
    _defaults = Generation()  # for what a request leaves unset
    _conditions: Mapping[str, Any] = {}  # the settings that it was opened with, if not the usual
    _vendor: str | None = None  # its `gen_ai.provider.name`, if not the prefix of its name

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Send the request once. Raise `TransientError` if another try might succeed."""

    async def _stream(self, request: Request, stream: ReplyStream) -> Reply:
        """`complete`, telling `stream` of its progress. This is the one that the kernel calls."""
        return await self.complete(request)

    async def _count_input(self, request: Request) -> int | None:
        """A close upper bound on the input tokens, if the provider counts them for nothing."""
        return None

    async def _default_cap(self, request: Request) -> int | None:
        """`default_max_tokens`, for a model whose default depends on the request."""
        return self.default_max_tokens

    async def _sees_images(self) -> bool:
        """False if it is known not to, or if a picture could be dropped without an error."""
        return self.sees_images

    async def _reads_pdfs(self) -> bool:
        """Whether a PDF can be sent as itself."""
        return self.reads_pdfs

    def _attachment_bound(self, attachment: Attachment) -> int:
        """An upper bound on the input tokens of one picture or PDF."""
        return attachment.tokens_by(any_model_tokens)

    def _least_cap(self, request: Request) -> int:
        """An output cap under this one would make the model think less than it was asked to."""
        return 0

    async def input_bound(self, request: Request) -> int:
        """An upper bound on the request's input tokens: no token is shorter than one byte."""
        bound = TEMPLATE_TOKENS + _size(request.schema) + (TOOLS_TOKENS if request.tools else 0)
        bound += sum(_size(asdict(spec)) + CALL_TOKENS for spec in request.tools)
        for message in request.messages:
            bound += len(message.content.encode()) + MESSAGE_TOKENS + _size(message.extras)
            bound += sum(_size(asdict(call)) + 2 * CALL_TOKENS for call in message.tool_calls)
            for attachment in message.attachments:
                bound += self._attachment_bound(attachment)
        return bound

    async def close(self) -> None:  # noqa: B027 (most models hold nothing)
        """Release connections. Called when the run that opened the model ends."""


def distinct(models: Iterable[Model]) -> int:
    """How many different models these are."""
    return len({each._origin or id(each) for each in models})


def require_user_attachments(request: Request) -> None:
    """No provider has a place for the attachments of any other message."""
    for message in request.messages:
        if message.attachments and message.role != "user":
            raise RequestError(
                f"Only a user's message can have attachments, not the {message.role}'s."
            )


def _size(data: Any) -> int:
    return len(json.dumps(data)) if data else 0
