"""A model takes one request and gives one reply. Retries, budgets and the journal sit above it."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

from assay.core.usage import Pricing, Tokens

# Room for what a chat template adds: a default system prompt, and each message's markers.
TEMPLATE_TOKENS = 80
MESSAGE_TOKENS = 8

Finish = Literal["stop", "length", "refused"]


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Request:
    """What a model is asked. A setting that is None is left to the model."""

    messages: tuple[Message, ...]
    schema: dict[str, Any] | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None

    @property
    def prompt(self) -> str:
        """The text of the last message."""
        return self.messages[-1].content


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model wrote, without its reasoning. `tokens` is None if the server did not count."""

    text: str
    tokens: Tokens | None = None
    finish: Finish = "stop"


class Model(ABC):
    """One model at one provider.

    `name` identifies it in the journal, so it holds no key or address. `default_max_tokens` is
    the cap that applies when a request sets none, if that is known. `timeout` limits one try.
    """

    name: str
    pricing: Pricing | None = None
    default_max_tokens: int | None = None
    timeout: float | None = None

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Send the request once. Raise `TransientError` if another try might succeed."""

    async def input_bound(self, request: Request) -> int:
        """An upper bound on the request's input tokens: no token is shorter than one byte."""
        text = sum(len(message.content.encode()) + MESSAGE_TOKENS for message in request.messages)
        schema = len(json.dumps(request.schema)) if request.schema else 0
        return text + schema + TEMPLATE_TOKENS

    async def close(self) -> None:  # noqa: B027 (most models hold nothing)
        """Release connections. Called when the run that opened the model ends."""
