"""Tools as plain text, for a model whose chat template has no place for them.

Calls are written as JSON between `<tool_call>` tags, as many open models were trained to.
"""

import json
import re
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

from assay.core.condense import condense
from assay.core.escapes import Unclear
from assay.core.fences import extract_code
from assay.core.loose_json import as_json, dumped, mended
from assay.core.model import Message, Request, ToolCall, ToolSpec
from assay.core.stream import ReplyStream
from assay.providers.replies import tool_call

OPEN, CLOSE = "<tool_call>", "</tool_call>"
PICTURES = "pictures"  # the key under which a message for a template says how many it has

TOOLS = """You can call these functions:
<tools>{tools}</tools>

If you need a function to answer, reply with only the calls to make, in this format:
<tool_call>[{{"name": "function_name", "arguments": {{"parameter": "value"}}}}]</tool_call>
When you have their results, answer the user in plain words."""

RESULT = "{name} returned:\n{text}"
# Unless its question comes last, a small model takes results as a cue to call something again.
GO_ON = "Call another function if you must. Otherwise, now answer in plain words: {question}"
QUESTION_CHARS = 1000

_CALL = re.compile(f'{OPEN}(.*?)(?:{CLOSE}(?=\\s*(?:{OPEN}|[^"]*\\Z))|\\Z)', re.DOTALL)
# A call may also come without its tags: as the whole reply, or in a fenced block.
_CALL_LATER = re.compile(f"{OPEN}|```|~~~")
_CALL_START = re.compile(r"\A[{\[]|" + _CALL_LATER.pattern)
_UNSURE = re.compile(r"(?:<[a-z_]{0,9}|``?|~~?)\Z")
_NAME = re.compile(r'"name"\s*:\s*"([^"]*)"')


def with_results_as_text(request: Request) -> Request:
    """The request, with each turn's results named in one message from the user."""
    messages: list[Message] = []
    question = next((each.content for each in request.messages if each.role == "user"), "")
    go_on = GO_ON.format(question=condense(question, QUESTION_CHARS))
    for are_results, group in groupby(request.messages, lambda each: each.answers is not None):
        if are_results:
            results = [
                RESULT.format(name=m.answers.name, text=m.content) for m in group if m.answers
            ]
            messages.append(Message("user", "\n\n".join([*results, go_on])))
        else:
            messages += group
    return replace(request, messages=tuple(messages))


def as_plain_messages(request: Request) -> list[dict[str, Any]]:
    """The conversation, with only system, user and assistant messages."""
    said = with_results_as_text(request).messages
    messages = [_for_template(each, _with_calls(each)) for each in said]
    if request.tools:
        listed = json.dumps(list(map(asdict, request.tools)), ensure_ascii=False)
        own = [messages.pop(0)["content"]] if messages[0]["role"] == "system" else []
        system = "\n\n".join([*own, TOOLS.format(tools=listed)])
        messages.insert(0, {"role": "system", "content": system})
    return messages


def as_template_messages(request: Request, writes_calls: bool) -> list[dict[str, Any]]:
    """The conversation for a template with tools. Past calls are text unless it writes them."""
    messages = []
    for each in request.messages:
        message = _for_template(each, each.content)
        if each.tool_calls and not writes_calls:
            calls = (json.dumps(_call_data(call), ensure_ascii=False) for call in each.tool_calls)
            tagged = (f"{OPEN}\n{call}\n{CLOSE}" for call in calls)
            message["content"] = "\n".join([each.content, *tagged]).lstrip()
        elif each.tool_calls:
            message["tool_calls"] = [
                {"type": "function", "function": _call_data(call)} for call in each.tool_calls
            ]
        messages.append(message | ({"name": each.answers.name} if each.answers else {}))
    return messages


def _for_template(message: Message, content: str) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": content}
    return written | {PICTURES: len(message.attachments)} if message.attachments else written


class ProseStream(ReplyStream):
    """Passes text on to `stream`, up to whatever may be the start of a call."""

    def __init__(self, stream: ReplyStream) -> None:
        self._stream, self._held = stream, ""
        self._started = self._stopped = False

    def write(self, text: str) -> None:
        ready = ""
        if not self._stopped:
            text = self._held + text if self._started else (self._held + text).lstrip()
            call = (_CALL_LATER if self._started else _CALL_START).search(text)
            ready = (text[: call.start()] if call else _UNSURE.sub("", text)).rstrip()
            self._held, self._stopped = text[len(ready) :], bool(call)
            self._started = self._started or bool(ready)
        self._stream.write(ready)


def split_reply(reply: str, tools: tuple[ToolSpec, ...]) -> tuple[str, tuple[ToolCall, ...]]:
    """A reply's text and its calls, tagged or not. The text starts as `ProseStream` gave it."""
    text, calls = read_calls(with_tags(reply, tools))
    return text or _CALL_START.split(reply.lstrip(), 1)[0].rstrip(), calls


def read_calls(reply: str) -> tuple[str, tuple[ToolCall, ...]]:
    """A reply's text without its calls, and the calls. A tag may hold one, or a list."""
    calls = []
    for written in _CALL.findall(reply):
        data = json.loads(as_json(written) or "0")
        for each in data if isinstance(data, list) else [data]:
            if isinstance(each, dict):
                calls.append(tool_call(each.get("name"), dumped(each.get("arguments")), ""))
            else:
                name = _NAME.search(written)
                calls.append(ToolCall(name[1] if name else "unnamed", None))
    return _CALL.sub("", reply).strip(), tuple(calls)


def with_tags(reply: str, tools: tuple[ToolSpec, ...]) -> str:
    """A reply that is nothing but calls to these tools has only left the tags out."""
    written, names = extract_code(reply), [spec.name for spec in tools]
    try:
        data = json.loads(mended(written) or "0")
    except Unclear:  # still a call, so that the model is told to make it again
        name = _NAME.search(written)
        is_call = name and name[1] in names and '"arguments"' in written
        return f"{OPEN}{written}{CLOSE}" if is_call else reply
    bare = data and all(
        isinstance(each, dict) and each.keys() == {"name", "arguments"} and each["name"] in names
        for each in (data if isinstance(data, list) else [data])
    )
    return f"{OPEN}{dumped(data)}{CLOSE}" if bare else reply


def calls_schema(tools: tuple[ToolSpec, ...]) -> dict[str, Any]:
    """What may stand between the tags: calls to these tools, with arguments that fit."""
    options, definitions = [], {}
    for index, spec in enumerate(tools):
        # A tool's references point into its own schema, which moves down here.
        moved = json.dumps(spec.parameters).replace('"$ref": "#', f'"$ref": "#/$defs/t{index}')
        definitions[f"t{index}"] = json.loads(moved)
        fields = {"name": {"const": spec.name}, "arguments": {"$ref": f"#/$defs/t{index}"}}
        options.append(
            {
                "type": "object",
                "properties": fields,
                "required": list(fields),
                "additionalProperties": False,
            }
        )
    return {"type": "array", "items": {"anyOf": options}, "minItems": 1, "$defs": definitions}


def _with_calls(message: Message) -> str:
    if not message.tool_calls:
        return message.content
    calls = json.dumps(list(map(_call_data, message.tool_calls)), ensure_ascii=False)
    return f"{message.content}{OPEN}{calls}{CLOSE}"


def _call_data(call: ToolCall) -> dict[str, Any]:
    return {"name": call.name, "arguments": call.arguments or {}}
