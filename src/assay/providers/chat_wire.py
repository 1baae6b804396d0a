"""The Chat Completions format. Real servers stray from it in many ways."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from assay.core.attachment import Attachment
from assay.core.logprobs import ALTERNATIVES
from assay.core.model import Finish, Message, Reply, Request
from assay.providers.faults import ServerFault, first, objects, read_fault
from assay.providers.replies import clean, logprobs_of, tokens_of, tool_call
from assay.providers.strict_schema import JsonMode

PATH = "/chat/completions"

_FINISH: dict[str, Finish] = {
    "length": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "repetition": "length",
    "content_filter": "refused",
    "sensitive": "refused",
}
_GIVEN_UP = ("insufficient_system_resource", "aborted", "abort", "network_error")
# What servers attach to a tool turn and refuse to go on without.
_KEPT = (
    "extra_content",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "thinking_blocks",
)


def body(request: Request, json_mode: JsonMode) -> dict[str, Any]:
    written: dict[str, Any] = {
        "messages": list(map(_message, request.messages)),
        "temperature": request.temperature,
        "top_p": request.top_p,
        "seed": request.seed,
    }
    if request.tools:
        written["tools"] = tools(request)
    if request.logprobs:
        written |= {"logprobs": True, "top_logprobs": ALTERNATIVES}
    if json_mode == "json_object":
        written["response_format"] = {"type": json_mode}
    elif json_mode:
        shape: dict[str, Any] = {"name": "reply", "schema": request.schema}
        shape |= {"strict": True} if json_mode == "strict" else {}
        written["response_format"] = {"type": "json_schema", "json_schema": shape}
    return written


def tools(request: Request) -> list[dict[str, Any]]:
    return [{"type": "function", "function": asdict(spec)} for spec in request.tools]


def _message(message: Message) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.attachments:
        text = [{"type": "text", "text": message.content}] if message.content else []
        written["content"] = [*map(_part, message.attachments), *text]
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


def _part(attachment: Attachment) -> dict[str, Any]:
    if attachment.is_pdf:
        return {"type": "file", "file": file_fields(attachment)}
    return {"type": "image_url", "image_url": {"url": attachment.as_url()}}


def file_fields(pdf: Attachment) -> dict[str, str]:
    """OpenAI tells a file's type by its name."""
    name = pdf.name if pdf.name.endswith(".pdf") else f"{pdf.name}.pdf"
    return {"filename": name, "file_data": pdf.as_url()}


def reply(headers: Mapping[str, str], data: dict[str, Any]) -> Reply:
    """The reply in a response with status 200, reasoning and all. Raises `ServerFault`."""
    choice = first(data.get("choices"))
    reason = str(choice.get("finish_reason")).partition(":")[0]  # Gemini's add a cause
    finish = _FINISH.get(reason, "stop")
    message = choice.get("message", None if finish == "stop" else {})
    if reason == "error" or choice.get("error") or not isinstance(message, dict):
        raise read_fault(200, headers, choice.get("error") or data)
    if reason in _GIVEN_UP:
        raise ServerFault(200, f"the server gave the reply up ({reason})", lost=True)
    text = clean(text_of(message.get("content")))
    if refusal := message.get("refusal"):
        text, finish = clean(text_of(refusal)), "refused"
    listed = objects(message.get("tool_calls"))
    calls = tuple(
        tool_call(function.get("name"), function.get("arguments"), call.get("id"))
        for call in listed
        for function in [first(call.get("function"))]
    )
    # The message's own, then each call's.
    kept = [{k: each[k] for k in _KEPT if each.get(k) is not None} for each in (message, *listed)]
    tokens = tokens_of(first(data.get("usage")), "prompt_tokens", "completion_tokens")
    extras = {"chat": kept} if calls and any(kept) else None
    logprobs = logprobs_of(first(choice.get("logprobs")).get("content"))
    return Reply(text, tokens, finish, calls, extras, logprobs=logprobs)


def text_of(content: Any) -> str:
    """Content is text, or a list of parts."""
    if isinstance(content, list):
        return "".join(clean(p.get("text")) for p in objects(content) if p.get("type") == "text")
    return content if isinstance(content, str) else ""
