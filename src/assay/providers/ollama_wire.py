"""Ollama's own format. Its /v1 overrides a model's sampling, and cuts long prompts in silence."""

from collections.abc import Mapping
from typing import Any

from assay.core.generation import merged
from assay.core.logprobs import ALTERNATIVES
from assay.core.model import Message, Request
from assay.providers import chat_wire
from assay.providers.faults import first, objects
from assay.providers.replies import clean
from assay.providers.stream_readers import ChatReader
from assay.providers.strict_schema import JsonMode

PATH = "/api/chat"

_SAMPLING = ("temperature", "top_p", "seed")
_PENALTIES = ("frequency_penalty", "presence_penalty", "repeat_penalty")
_OPTIONS = {*_SAMPLING, *_PENALTIES, "stop", "top_k", "min_p", "num_ctx"}


def body(request: Request, json_mode: JsonMode) -> dict[str, Any]:
    options = {name: getattr(request, name) for name in _SAMPLING}
    options["num_predict"] = request.max_tokens
    return {
        "messages": list(map(_message, request.messages)),
        # Either would drop the start of the conversation: to fit the prompt, or to fit the reply.
        "truncate": False,
        "shift": False,
        "options": {name: value for name, value in options.items() if value is not None} or None,
        "tools": chat_wire.tools(request) or None,
        "format": json_mode and ("json" if json_mode == "json_object" else request.schema),
        "logprobs": request.logprobs,
        "top_logprobs": ALTERNATIVES if request.logprobs else None,
    }


def with_extra(written: dict[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Fields in the form that /v1 takes are also put where this format reads them."""
    own: dict[str, Any] = {}
    if options := {name: value for name, value in extra.items() if name in _OPTIONS}:
        stop = options.get("stop")
        own["options"] = options | ({"stop": [stop]} if isinstance(stop, str) else {})
    if effort := extra.get("reasoning_effort") or first(extra.get("reasoning")).get("effort"):
        own["think"] = effort != "none" and effort
    if (shape := first(extra.get("response_format"))).get("type") in ("json_object", "json_schema"):
        own["format"] = first(shape.get("json_schema")).get("schema") or "json"
    cap = first(written.get("options")).get("num_predict")  # a budget depends on it
    return merged(
        merged(merged(written, own), extra), {"options": {"num_predict": cap}} if cap else {}
    )


def _message(message: Message) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.attachments:
        written["images"] = [each.as_base64() for each in message.attachments]
    if message.answers:
        written |= {"tool_name": message.answers.name, "tool_call_id": message.answers.id}
    if thinking := first((message.extras or {}).get("chat")).get("reasoning"):
        written["thinking"] = thinking
    if message.tool_calls:
        written["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments or {}}}
            for call in message.tool_calls
        ]
    return written


class OllamaReader(ChatReader):
    """Reads each line as the chunk of Chat Completions that says the same."""

    def add(self, document: dict[str, Any]) -> None:
        if document.get("error") or not document.keys() & {"message", "done"}:
            super().add(document)
            return
        message, done = first(document.get("message")), bool(document.get("done"))
        calls = enumerate(objects(message.get("tool_calls")), len(self._calls))
        delta = {
            "content": message.get("content"),
            "reasoning": message.get("thinking") or None,
            "tool_calls": [call | {"index": index} for index, call in calls],
        }
        entries = _mended(objects(document.get("logprobs")), clean(message.get("content")))
        finish = (document.get("done_reason") or "stop") if done else None
        usage = {
            "prompt_tokens": document.get("prompt_eval_count"),
            "completion_tokens": document.get("eval_count"),
            "prompt_cache_hit_tokens": document.get("prompt_eval_cached_count"),
        }
        choice = {"delta": delta, "finish_reason": finish, "logprobs": {"content": entries}}
        super().add({"choices": [choice], "usage": usage})
        self.ended = done


def _mended(entries: list[dict[str, Any]], text: str) -> list[dict[str, Any]]:
    """Ollama loses even the bytes of a split character, but streams its tokens in one line."""
    if not entries or not all("\ufffd" in clean(each.get("token")) for each in entries):
        return entries
    texts = [""] * (len(entries) - 1) + [text]
    return [each | {"token": t, "bytes": None} for each, t in zip(entries, texts, strict=True)]
