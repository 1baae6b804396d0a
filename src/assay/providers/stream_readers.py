"""Put a streamed reply together as the body that it would have had in one piece."""

from abc import ABC, abstractmethod
from collections import defaultdict
from typing import Any

from assay.core.reply_size import ReplyMeter
from assay.providers.chat_wire import text_of
from assay.providers.faults import first, objects
from assay.providers.framing import DONE
from assay.providers.reasoning import AnswerStream
from assay.providers.replies import clean

_TEXTS = {"reasoning", "reasoning_content", "refusal", "arguments", "text", "summary", "thinking"}
_BLOCKS = ("reasoning_details", "thinking_blocks")
_GROWING = ("reasoning.text", "reasoning.summary", "thinking")


class StreamReader(ABC):
    """Takes the documents of one response, which may also be a single whole reply.

    It has `begun` once the model has written anything, and `ended` when no more is needed.
    `in_events` tells it that the documents are server-sent events.
    """

    def __init__(self, stream: AnswerStream, meter: ReplyMeter) -> None:
        self.meter = meter
        self.begun = self.ended = self.streamed = self.in_events = False
        self._stream = stream
        self._whole: dict[str, Any] | None = None
        self._text: list[str] = []
        self._entries: list[dict[str, Any]] = []  # of log-probabilities
        self._half = ""

    @abstractmethod
    def add(self, document: dict[str, Any]) -> None: ...

    @abstractmethod
    def body(self) -> dict[str, Any] | None:
        """None if the reply never came to its end."""

    def _write(self, text: str) -> None:
        """A character that JSON escapes as a pair may be split between two documents."""
        text, self._half = _paired(self._half + text), ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        self.begun = True
        self.meter.add_text(text)
        self._text.append(text)
        self._stream.write(clean(text))


class _Fragments:
    """An object whose texts come in pieces. Of any other field, the last value counts."""

    def __init__(self) -> None:
        self.fields: dict[str, Any] = {}
        self.texts: dict[str, list[str]] = defaultdict(list)

    def add(self, fragment: dict[str, Any]) -> None:
        for name, value in fragment.items():
            if name in _TEXTS and isinstance(value, str):
                self.texts[name].append(value)
            elif value or (value is not None and name not in self.fields):
                self.fields[name] = value

    def joined(self) -> dict[str, Any]:
        texts = {name: clean(_paired("".join(each))) for name, each in self.texts.items()}
        return self.fields | {n: text for n, text in texts.items() if text or n not in self.fields}


class ChatReader(StreamReader):
    """Reads Chat Completions. A reply is complete once it has a reason for finishing."""

    def __init__(self, stream: AnswerStream, meter: ReplyMeter) -> None:
        super().__init__(stream, meter)
        self._message = _Fragments()
        self._blocks: dict[str, list[_Fragments]] = defaultdict(list)
        self._calls: list[_Fragments] = []
        self._call_at: dict[str, _Fragments] = {}
        self._finish: Any = None
        self._fingerprint: Any = None
        self._usage: dict[str, Any] = {}

    def add(self, document: dict[str, Any]) -> None:
        choice = first(document.get("choices"))
        failed = document.get("error") or choice.get("error") or document.get("object") == "error"
        # Some servers put a `message` in every chunk, and some a `delta` in a whole reply.
        alone = not self.in_events or (choice.get("finish_reason") and "delta" not in choice)
        at_once = (
            alone
            and not self.streamed
            and choice
            and ("message" in choice or "delta" not in choice)
        )
        if failed or at_once:
            self._whole = document if at_once else {"error": choice.get("error")} | document
        if failed or at_once or document is DONE:
            self.ended = True
            return
        self.streamed = self.streamed or "choices" in document
        self._fingerprint = self._fingerprint or document.get("system_fingerprint")
        usage = document.get("usage") or first(document.get("x_groq")).get("usage")
        self._usage = first(usage) or self._usage
        if self._finish in (None, "stop", "tool_calls"):  # a later one cannot undo a failure
            self._finish = choice.get("finish_reason") or self._finish
        self._entries += objects(first(choice.get("logprobs")).get("content"))
        delta = first(choice.get("delta"))
        delta.pop("role", None)
        if delta.get("reasoning_content") or delta.get("reasoning"):
            self._stream.opened = False  # the server keeps it apart
        if any(delta.values()):
            self._write(text_of(delta.get("content")))
        for call in objects(delta.get("tool_calls")):
            self._add_call(call)
        for name in _BLOCKS:
            for block in objects(delta.get(name)):
                self._add_block(self._blocks[name], block)
        self._message.add(delta)

    def body(self) -> dict[str, Any] | None:
        if self._whole is not None or not self._finish:
            return self._whole
        message = self._message.joined() | {"content": "".join(self._text) + self._half}
        message |= {name: [it.joined() for it in each] for name, each in self._blocks.items()}
        calls = (each.joined() for each in self._calls)
        message["tool_calls"] = [call | {"function": call} for call in calls]
        logprobs = {"content": self._entries}
        choice = {"message": message, "finish_reason": self._finish, "logprobs": logprobs}
        return {"choices": [choice], "usage": self._usage, "system_fingerprint": self._fingerprint}

    def _add_call(self, fragment: dict[str, Any]) -> None:
        """Gemini gives its calls no index, or all the same one, and some servers repeat names."""
        part = fragment | first(fragment.get("function"))
        index, name = fragment.get("index"), clean(part.get("name"))
        place = str(index if index is not None else part.get("id") or "")
        call = self._call_at.get(place) or (self._call_at.get("") if index is None else None)
        if call is None or (name and _is_another(call, part)):
            self._calls.append(call := _Fragments())
        if name != (known := call.fields.get("name", "")):
            name = known + name
        call.add(part | {"name": name})
        self._call_at[place] = self._call_at[""] = call

    def _add_block(self, blocks: list[_Fragments], block: dict[str, Any]) -> None:
        """A signature covers a block's whole text, so the pieces go back as one."""
        last = blocks[-1].fields if blocks else {}
        same = all(last.get(name) == block.get(name) for name in ("type", "index"))
        closed = last.get("signature") and (block.get("text") or block.get("thinking"))
        if not same or closed or block.get("type") not in _GROWING:
            blocks.append(_Fragments())
        blocks[-1].add(block)


class ResponsesReader(StreamReader):
    """Reads the Responses API, whose last event holds the whole reply."""

    def __init__(self, stream: AnswerStream, meter: ReplyMeter) -> None:
        super().__init__(stream, meter)
        self._items: list[dict[str, Any]] = []
        self._asides: set[str] = set()

    def add(self, document: dict[str, Any]) -> None:
        kind, item = str(document.get("type") or ""), first(document.get("item"))
        self.streamed = self.streamed or kind.startswith("response.")
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            status = kind.removeprefix("response.")
            self._whole = {"status": status} | first(document.get("response"))
        elif kind == "error" or document.get("error") or (not kind and "output" in document):
            self._whole = document
        elif kind == "response.output_text.delta":
            if str(document.get("item_id")) in self._asides:
                self._write("")
            else:
                self._write(text_of(document.get("delta")))
                self._entries += objects(document.get("logprobs"))
        elif item or kind.endswith(".delta"):
            self._stream.opened &= "reasoning" not in kind
            self._items += [item] if kind == "response.output_item.done" else []
            self._asides |= {str(item.get("id"))} if item.get("phase") == "commentary" else set()
            self._write("")
        self.ended = self._whole is not None or document is DONE

    def body(self) -> dict[str, Any] | None:
        """Some servers leave out of the last event what they have sent already."""
        if self._whole is None or not self.streamed or "status" not in self._whole:
            return self._whole
        said = {"type": "message", "content": [{"text": "".join(self._text)}]}
        output = objects(self._whole.get("output")) or self._items or [said]
        messages = (
            it for it in output if it.get("type") == "message" and it.get("phase") != "commentary"
        )
        parts = [part for each in messages for part in objects(each.get("content"))]
        if parts and self._entries and not any(part.get("logprobs") for part in parts):
            parts[0]["logprobs"] = self._entries
        return self._whole | {"output": output}


def _is_another(call: _Fragments, part: dict[str, Any]) -> bool:
    """Whether a fragment with a name starts a new call."""
    if part.get("id") and call.fields.get("id"):
        return bool(part["id"] != call.fields["id"])
    arguments, last = part.get("arguments"), "".join(call.texts.get("arguments", [])[-1:])
    return isinstance(arguments, dict) or (last.endswith("}") and clean(arguments).startswith("{"))


def _paired(text: str) -> str:
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
