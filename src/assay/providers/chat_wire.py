"""The Chat Completions format. Real servers stray from it in many ways."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from assay.core.model import Finish, Message, Reply, Request
from assay.providers.faults import first, objects, read_fault
from assay.providers.reasoning import without_reasoning
from assay.providers.replies import clean, tokens_of, tool_call

PATH = "/chat/completions"

_FINISH: dict[str, Finish] = {"length": "length", "content_filter": "refused"}
# What servers attach to a tool turn and refuse to go on without.
_KEPT = (
    "extra_content",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "thinking_blocks",
)


def body(request: Request, json_mode: str | None) -> dict[str, Any]:
    written: dict[str, Any] = {"messages": list(map(_message, request.messages))}
    if request.tools:
        written["tools"] = [{"type": "function", "function": asdict(t)} for t in request.tools]
    if json_mode:
        written["response_format"] = {"type": json_mode}
        if json_mode == "json_schema":
            written["response_format"][json_mode] = {"name": "reply", "schema": request.schema}
            written["response_format"][json_mode] |= {"strict": True} if is_strict(request) else {}
    return written


def is_strict(request: Request) -> bool:
    """OpenAI holds decoding to a schema only in strict mode, which takes a subset of JSON Schema.

    It is asked for where the schema is sure to be in that subset: one required choice of texts.
    """
    match request.schema:
        case {
            "properties": {"label": {"type": "string", "enum": _}, **others},
            "required": ["label"],
            "additionalProperties": False,
        }:
            return not others
    return False


def _message(message: Message) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.answers:
        written["tool_call_id"] = message.answers.id
    if message.tool_calls:
        kept = (message.extras or {}).get("chat") or [{}] * (1 + len(message.tool_calls))
        written |= kept[0] | {"content": message.content or None}
        written["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                # Broken arguments are never sent back: many servers would refuse the request.
                "function": {
                    "name": call.name,
                    "arguments": json.dumps(call.arguments or {}, ensure_ascii=False),
                },
                **extra,
            }
            for call, extra in zip(message.tool_calls, kept[1:], strict=True)
        ]
    return written


def reply(headers: Mapping[str, str], data: dict[str, Any]) -> Reply:
    """The reply in a response with status 200. Raises `ServerFault`."""
    choice = first(data.get("choices"))
    message = choice.get("message")
    failed = choice.get("finish_reason") == "error" or choice.get("error")
    if failed or not isinstance(message, dict):
        raise read_fault(200, headers, choice.get("error") or data)
    text = without_reasoning(_text(message.get("content")))
    finish = _FINISH.get(str(choice.get("finish_reason")), "stop")
    if refusal := message.get("refusal"):
        text, finish = _text(refusal), "refused"
    listed = objects(message.get("tool_calls"))
    calls = tuple(
        tool_call(function.get("name"), function.get("arguments"), call.get("id"))
        for call in listed
        for function in [first(call.get("function"))]
    )
    # The message's own, then each call's.
    kept = [{k: each[k] for k in _KEPT if each.get(k) is not None} for each in (message, *listed)]
    tokens = tokens_of(first(data.get("usage")), "prompt_tokens", "completion_tokens")
    return Reply(text, tokens, finish, calls, {"chat": kept} if calls and any(kept) else None)


def _text(content: Any) -> str:
    if isinstance(content, list):
        parts = objects(content)
        content = "".join(clean(part.get("text")) for part in parts if part.get("type") == "text")
    return clean(content)
