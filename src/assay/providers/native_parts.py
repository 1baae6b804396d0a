"""Requests and replies in pydantic-ai's terms."""

from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import messages as parts
from pydantic_ai.models import Model as Adapter, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from assay.core.errors import TransientError
from assay.core.model import Finish, Message, Reply, Request
from assay.core.usage import Tokens
from assay.providers.replies import clean, tool_call

_PARTS: TypeAdapter[list[parts.ModelResponsePart]] = TypeAdapter(list[parts.ModelResponsePart])
_FINISH: dict[str | None, Finish] = {
    "stop": "stop",
    "tool_call": "stop",
    "length": "length",
    "content_filter": "refused",
}
# Claude has stopped halfway, and expects to be asked to go on.
_PAUSES = ("pause_turn", "compaction")


def parameters_of(request: Request) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=spec.name,
            description=spec.description,
            parameters_json_schema=spec.parameters,
            strict=False,
        )
        for spec in request.tools
    ]
    if request.schema is None:
        return ModelRequestParameters(function_tools=tools)
    shape = OutputObjectDefinition(json_schema=request.schema, name="reply")
    return ModelRequestParameters(function_tools=tools, output_mode="native", output_object=shape)


def message_for(adapter: Adapter, message: Message, heading: str) -> parts.ModelMessage:
    """A user's message that starts with `heading` has that marked for the cache."""
    if message.role == "system":
        return parts.ModelRequest([parts.SystemPromptPart(message.content)])
    if message.role == "user":
        rest = message.content.removeprefix(heading)
        content: Any = rest if rest == message.content else [heading, parts.CachePoint(), rest]
        if message.attachments:
            files = [
                parts.BinaryContent(a.data, media_type=a.media_type) for a in message.attachments
            ]
            content = files + (content if isinstance(content, list) else [rest] if rest else [])
        return parts.ModelRequest([parts.UserPromptPart(content)])
    if call := message.answers:
        return parts.ModelRequest([parts.ToolReturnPart(call.name, message.content, call.id)])
    if kept := (message.extras or {}).get("parts"):
        written = _PARTS.validate_python(kept)
    else:
        written = [parts.TextPart(message.content)] if message.content else []
        written += [parts.ToolCallPart(call.name) for call in message.tool_calls]
    asked = [part for part in written if isinstance(part, parts.ToolCallPart)]
    for part, call in zip(asked, message.tool_calls, strict=True):
        part.args, part.tool_call_id = call.arguments or {}, call.id
    return parts.ModelResponse(written, model_name=adapter.model_name, provider_name=adapter.system)


def text_in(event: parts.ModelResponseStreamEvent) -> str:
    """What an event of a stream adds to the answer."""
    match event:
        case parts.PartStartEvent(part=parts.TextPart(content=text)):
            return clean(text)
        case parts.PartDeltaEvent(delta=parts.TextPartDelta(content_delta=text)):
            return clean(text)
    return ""


def reply_of(response: parts.ModelResponse, model: str, whole: bool) -> Reply:
    """Only a reply that came `whole` may leave out why it ended."""
    why = (response.provider_details or {}).get("finish_reason")
    finish = "length" if why in _PAUSES else _FINISH.get(response.finish_reason)
    if not finish and (why or not whole or not response.parts):
        raise TransientError(f"{model} gave no full reply ({why or 'no reason given'}).", lost=True)
    used = response.usage
    counts = used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
    tokens = Tokens(used.input_tokens, *counts) if used.input_tokens else None
    calls = tuple(tool_call(c.tool_name, c.args, c.tool_call_id) for c in response.tool_calls)
    text = "".join(p.content for p in response.parts if isinstance(p, parts.TextPart))
    # The turn's parts in their order, with their signatures. Arguments are filled in again.
    kept = [
        replace(part, args=None) if isinstance(part, parts.ToolCallPart) else part
        for part in response.parts
    ]
    extras = {"parts": _PARTS.dump_python(kept, mode="json", exclude_none=True)} if calls else None
    return Reply(clean(text), tokens, finish or "stop", calls, extras)
