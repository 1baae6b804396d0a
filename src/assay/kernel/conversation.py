"""An agent's turns: call tools until the model answers, then hold the answer to its schema.

The schema is applied only in turns without tools. Given both, many models invent a value that fits
and call nothing.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from assay.core.condense import condense
from assay.core.digest import digest_of
from assay.core.errors import EmptyReply, InvalidOutput, TurnLimit
from assay.core.fences import extract_code
from assay.core.loose_json import as_json
from assay.core.model import Message, Model, Request, ToolCall, ToolSpec
from assay.core.schema import Mismatch, Schema
from assay.kernel.call import ask
from assay.kernel.scope import Scope
from assay.kernel.toolbox import Toolbox
from assay.kernel.transcript import messages_data

T = TypeVar("T")

SCHEMA = "Reply with JSON only. It must match this JSON Schema:\n{schema}"
RESTATE = "Now give your final answer."
ASK_AGAIN = "That reply is not valid:\n{problems}\n\nReply again with the corrected JSON only."
MAX_CALLS_A_TURN = 128


class Described(Schema):
    """A schema that the prompt describes already. It holds the decoding, and reads no reply."""

    def __init__(self, json_schema: dict[str, Any]) -> None:
        self.json_schema = json_schema

    def parse(self, reply: str) -> tuple[Any, str]:
        return reply, reply


@dataclass
class Conversation:
    """An agent's turns. `request` holds the messages so far, and the sampling settings."""

    scope: Scope
    model: Model
    request: Request
    tags: dict[str, str]
    timeout: float | None

    async def answer(
        self, shape: Schema | None, max_attempts: int, toolbox: Toolbox | None, max_turns: int
    ) -> tuple[Any, str]:
        """The value for the caller, and its text."""
        if toolbox:
            text = await self._use(toolbox, max_turns)
            if shape is None:
                return text, text
            with suppress(Mismatch):
                if as_json(extract_code(text)):  # nothing but JSON, so asking again adds nothing
                    return shape.parse(text)
            self._add(Message("assistant", text), Message("user", RESTATE))
        if shape is None:
            text = await self._ask(self._text_of)
            return text, text
        return await self._shaped(shape, max_attempts)

    async def _use(self, toolbox: Toolbox, max_turns: int) -> str:
        specs = tuple(tool.spec for tool in toolbox.tools.values())
        for turn in range(1, max_turns + 1):
            reply = await self._ask(self._checked, tools=specs)
            if not reply.tool_calls:
                return reply.content
            if turn == max_turns:  # nobody would read the results, so these calls do not run
                break
            calls = _with_ids(reply.tool_calls, self.request.messages)
            self._add(replace(reply, tool_calls=calls))
            so_far = digest_of(messages_data(self.request.messages), self.scope.place)
            self._add(*await toolbox.run(self.scope, calls, so_far))
        raise TurnLimit(
            f"{self.model.name} was still calling tools after {max_turns} turns. "
            "If it needs more, raise max_turns.",
            reply.content,
        )

    async def _shaped(self, shape: Schema, max_attempts: int) -> tuple[Any, str]:
        *earlier, last = self.request.messages
        wanted = SCHEMA.format(schema=json.dumps(shape.json_schema, ensure_ascii=False))
        if not isinstance(shape, Described):
            last = replace(last, content=f"{last.content}\n\n{wanted}")
        self.request = replace(self.request, messages=(*earlier, last), schema=shape.json_schema)

        def read(reply: Message) -> tuple[Any, str]:
            try:
                return shape.parse(self._text_of(reply))
            except Mismatch as mismatch:
                raise InvalidOutput(condense(str(mismatch), 2000), reply.content) from None

        for _ in range(max_attempts):
            try:
                return await self._ask(read)
            except InvalidOutput as error:
                invalid = error
                again = ASK_AGAIN.format(problems=error)
                self._add(Message("assistant", error.text), Message("user", again))
        raise InvalidOutput(
            f"No reply from {self.model.name} matched the schema in {max_attempts} attempts: "
            f"{invalid}",
            invalid.text,
        )

    async def _ask(self, read: Callable[[Message], T], tools: tuple[ToolSpec, ...] = ()) -> T:
        request = replace(self.request, tools=tools) if tools else self.request
        return await ask(self.scope, self.model, request, read, self.tags, self.timeout)

    def _add(self, *messages: Message) -> None:
        self.request = replace(self.request, messages=(*self.request.messages, *messages))

    def _text_of(self, reply: Message) -> str:
        if not reply.content.strip():
            raise EmptyReply(f"{self.model.name} called a tool in a turn that offered none.")
        return reply.content

    def _checked(self, reply: Message) -> Message:
        if len(reply.tool_calls) > MAX_CALLS_A_TURN:
            raise InvalidOutput(
                f"{self.model.name} asked for over {MAX_CALLS_A_TURN} tool calls in one turn."
            )
        return reply


def _with_ids(calls: Iterable[ToolCall], earlier: tuple[Message, ...]) -> tuple[ToolCall, ...]:
    """Some servers leave ids out or repeat them. Ours have nine characters, as Mistral demands."""
    taken = {""} | {call.id for message in earlier for call in message.tool_calls}
    named = []
    for call in calls:
        unique = digest_of(len(taken))[:9] if call.id in taken else call.id
        named.append(replace(call, id=unique))
        taken.add(unique)
    return tuple(named)
