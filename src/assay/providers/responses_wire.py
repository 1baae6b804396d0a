"""OpenAI's Responses format, used without state: the server is asked to store nothing."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from assay.core.model import Finish, Message, Reply, Request
from assay.providers.chat_wire import is_strict
from assay.providers.faults import first, objects, read_fault
from assay.providers.reasoning import without_reasoning
from assay.providers.replies import clean, tokens_of, tool_call

PATH = "/responses"


def body(request: Request, json_mode: str | None) -> dict[str, Any]:
    items = [item for message in request.messages for item in _items(message)]
    written: dict[str, Any] = {"input": items, "store": False}
    if request.tools:
        # Strict mode, the default here, would make every optional parameter required.
        written["tools"] = [
            {"type": "function", **asdict(spec), "strict": False} for spec in request.tools
        ]
        written["include"] = ["reasoning.encrypted_content"]
    if json_mode:
        shape = {"name": "reply", "schema": request.schema, "strict": is_strict(request)}
        written["text"] = {
            "format": {"type": json_mode, **(shape if json_mode == "json_schema" else {})}
        }
    return written


def _items(message: Message) -> Iterator[dict[str, Any]]:
    if message.answers:
        call_id = message.answers.id
        yield {"type": "function_call_output", "call_id": call_id, "output": message.content}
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


def reply(headers: Mapping[str, str], data: dict[str, Any]) -> Reply:
    """The reply in a response with status 200. Raises `ServerFault`."""
    unfinished = data.get("status") not in (None, "completed", "incomplete")
    if data.get("error") or unfinished or not isinstance(data.get("output"), list):
        raise read_fault(200, headers, data)
    finish: Finish = "stop"
    if data.get("status") == "incomplete":
        filtered = first(data.get("incomplete_details")).get("reason") == "content_filter"
        finish = "refused" if filtered else "length"
    texts, calls, kept = [], [], []
    for item in objects(data["output"]):
        if item.get("type") == "function_call":
            calls.append(tool_call(item.get("name"), item.get("arguments"), item.get("call_id")))
            item = {name: item[name] for name in ("type", "id") if item.get(name)}
        elif item.get("type") == "message" and item.get("phase") != "commentary":
            for part in objects(item.get("content")):
                texts.append(clean(part.get("text") or part.get("refusal")))
                finish = "refused" if part.get("type") == "refusal" else finish
        kept.append(item)
    tokens = tokens_of(first(data.get("usage")), "input_tokens", "output_tokens")
    extras = {"responses": kept} if calls else None
    return Reply(without_reasoning("".join(texts)), tokens, finish, tuple(calls), extras)
