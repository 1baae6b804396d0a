"""OpenAI's Responses format, used without state: the server is asked to store nothing."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from assay.core.attachment import Attachment
from assay.core.logprobs import ALTERNATIVES
from assay.core.model import Finish, Message, Reply, Request
from assay.providers.chat_wire import file_fields
from assay.providers.faults import first, objects, read_fault
from assay.providers.replies import clean, logprobs_of, tokens_of, tool_call
from assay.providers.strict_schema import JsonMode

PATH = "/responses"
ENCRYPTED = "reasoning.encrypted_content"


def body(request: Request, json_mode: JsonMode, encrypted: bool = True) -> dict[str, Any]:
    """With `encrypted`, a turn with tools asks for the model's reasoning, to send it back."""
    written: dict[str, Any] = {
        "input": [item for message in request.messages for item in _items(message)],
        "store": False,
        "temperature": request.temperature,
        "top_p": request.top_p,
        "max_output_tokens": request.max_tokens,
    }
    included = [ENCRYPTED] if request.tools and encrypted else []
    if request.tools:
        # Strict mode, the default here, would make every optional parameter required.
        written["tools"] = [
            {"type": "function", **asdict(spec), "strict": False} for spec in request.tools
        ]
    if request.logprobs:
        included.append("message.output_text.logprobs")
        written["top_logprobs"] = ALTERNATIVES
    if json_mode == "json_object":
        written["text"] = {"format": {"type": json_mode}}
    elif json_mode:
        shape = {"name": "reply", "schema": request.schema, "strict": json_mode == "strict"}
        written["text"] = {"format": {"type": "json_schema", **shape}}
    return written | {"include": included or None}


def _items(message: Message) -> Iterator[dict[str, Any]]:
    if message.answers:
        call_id = message.answers.id
        yield {"type": "function_call_output", "call_id": call_id, "output": message.content}
        return
    if message.attachments:
        text = [{"type": "input_text", "text": message.content}] if message.content else []
        yield {"role": message.role, "content": [*map(_part, message.attachments), *text]}
        return
    # The turn's items in their order. A call is there by its id alone, and is filled in here.
    kept = (message.extras or {}).get("responses")
    if kept is None:
        kept = [{"role": message.role, "content": message.content}] if message.content else []
        kept += [{"type": "function_call"}] * len(message.tool_calls)
    calls = iter(message.tool_calls)
    for item in kept:
        if item.get("type") == "function_call":
            call = next(calls)
            arguments = json.dumps(call.arguments or {}, ensure_ascii=False)
            item = item | {"call_id": call.id, "name": call.name, "arguments": arguments}
        yield item


def _part(attachment: Attachment) -> dict[str, Any]:
    if attachment.is_pdf:
        return {"type": "input_file", **file_fields(attachment)}
    return {"type": "input_image", "image_url": attachment.as_url(), "detail": "auto"}


def reply(headers: Mapping[str, str], data: dict[str, Any], cap: int | None) -> Reply:
    """The reply in a response with status 200, reasoning and all. Raises `ServerFault`."""
    unfinished = data.get("status") not in (None, "completed", "incomplete")
    if data.get("error") or unfinished or not isinstance(data.get("output"), list):
        raise read_fault(200, headers, data)
    finish: Finish = "stop"
    if data.get("status") == "incomplete":
        filtered = first(data.get("incomplete_details")).get("reason") == "content_filter"
        finish = "refused" if filtered else "length"
    texts, calls, kept, entries = [], [], [], []
    for item in objects(data["output"]):
        if item.get("type") == "function_call":
            calls.append(tool_call(item.get("name"), item.get("arguments"), item.get("call_id")))
            item = {name: item[name] for name in ("type", "id") if item.get(name)}
        elif item.get("type") == "message" and item.get("phase") != "commentary":
            for part in objects(item.get("content")):
                texts.append(clean(part.get("text") or part.get("refusal")))
                finish = "refused" if part.get("type") == "refusal" else finish
                entries += objects(part.pop("logprobs", None))
        kept.append(item)
    tokens = tokens_of(first(data.get("usage")), "input_tokens", "output_tokens")
    # llama.cpp calls every reply completed, even one that its cap has cut.
    if "incomplete_details" not in data and tokens and cap and tokens.output >= cap:
        finish = "length" if finish == "stop" else finish
    extras = {"responses": kept} if calls else None
    logprobs = logprobs_of(entries)
    return Reply("".join(texts), tokens, finish, tuple(calls), extras, logprobs=logprobs)
