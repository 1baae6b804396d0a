"""A model's chat template and tokenizer: from a request to tokens, and from tokens to text."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import jinja2

from assay.core.errors import RequestError
from assay.core.model import Message, Request, ToolCall, ToolSpec
from assay.providers.local import dates, tool_text
from assay.providers.local.pending import END_THINK, THINK, EncodedPrompt

_TAGS = THINK, END_THINK, tool_text.OPEN, tool_text.CLOSE
_NO_DATE = "{% macro strftime_now(format) %}unknown{% endmacro %}"


class ChatFormat:
    """How one model's conversations are written. `markers` are the tokens that are not text."""

    def __init__(self, name: str, tokenizer: Any, placeholders: Sequence[str] = ()) -> None:
        """`placeholders` stand for pictures, and like special tokens cannot be written by users."""
        self._name, self.tokenizer = name, tokenizer
        added = tokenizer.added_tokens_decoder
        self.markers = {at for at, t in added.items() if t.special and t.content not in _TAGS}
        self.think_token = next((at for at, t in added.items() if t.content == THINK), None)
        specials = [*(each.content for each in added.values() if each.special), *placeholders]
        self._special = re.compile("|".join(map(re.escape, specials)) or "(?!)")
        self.knows_tools, self._writes_calls = self._probe_tools()
        self._marks_results = self.knows_tools and self._probe_results()

    def encode(self, request: Request) -> EncodedPrompt:
        """Thinking is off unless it is asked for, since on a CPU it takes minutes."""
        thinking = request.reasoning not in (None, "off")
        if request.schema is not None and self.think_token is None:
            thinking = False  # there is no token by which to let it start
        request = dates.with_examples(request)
        if self.knows_tools:
            shown = request if self._marks_results else tool_text.with_results_as_text(request)
            messages = tool_text.as_template_messages(shown, self._writes_calls)
        else:
            messages = tool_text.as_plain_messages(request)
            request = replace(request, tools=())
        try:
            text = self._render(messages, request, thinking)
        except jinja2.TemplateError as error:
            raise RequestError(f"The chat template of {self._name} refused: {error}") from None
        # The template has the last word: it may obey a /no_think, or have no switch at all.
        opened, closed = (text.rstrip().endswith(tag) for tag in (THINK, END_THINK))
        may_think = opened or (not closed and (thinking or self.think_token is not None))
        return replace(self._tokenized(text, request), may_think=may_think, opened=opened)

    def decode(self, tokens: list[int]) -> str:
        spoken = [each for each in tokens if each not in self.markers]
        text: str = self.tokenizer.decode(spoken, clean_up_tokenization_spaces=False)
        return text

    def _tokenized(self, text: str, request: Request) -> EncodedPrompt:
        return EncodedPrompt(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _as_template_wants(self, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return messages

    def _probe_tools(self) -> tuple[bool, bool]:
        """Whether the template offers tools in a form that we can read, and writes past calls."""
        call = ToolCall("probe", {"a": 1})
        asked = Message("user", "q"), Message("assistant", "", (call,))
        request = Request(asked, tools=(ToolSpec("offered", "listed", {"type": "object"}),))
        try:
            text = self._render(tool_text.as_template_messages(request, True), request, True)
        except Exception:  # a template is a program, and can fail in any way
            return False, False
        spoken = self.decode(self.tokenizer.encode(text))
        last = spoken[max(spoken.rfind(tool_text.OPEN), 0) :]
        writes = tool_text.read_calls(last)[1] == (call,)
        only_explains = call.name not in text and tool_text.OPEN in last and '"arguments"' in last
        return "listed" in text and (writes or only_explains), writes

    def _probe_results(self) -> bool:
        """Whether the template lets the model tell a tool's result from what the user says."""
        call = ToolCall("probe", {"a": 1})
        asked = Message("user", "q"), Message("assistant", "", (call,))

        def ending_with(last: Message) -> str:
            request = Request((*asked, last), seed=0)
            messages = tool_text.as_template_messages(request, self._writes_calls)
            return self._render(messages, request, False)

        try:
            return ending_with(Message("tool", "r", answers=call)) != ending_with(
                Message("user", "r")
            )
        except Exception:  # as above. One that refuses either of them does tell them apart
            return True

    def _render(self, messages: list[dict[str, Any]], request: Request, thinking: bool) -> str:
        options: dict[str, Any] = {"enable_thinking": thinking}
        if request.tools:
            options["tools"] = [{"type": "function", "function": asdict(t)} for t in request.tools]
        if request.seed is not None:  # it must give the same reply tomorrow
            template = self.tokenizer.get_chat_template(tools=options.get("tools"))
            options["chat_template"] = _NO_DATE + template
        for message in messages:
            # A file or a tool's result must not be able to end its turn and speak as the system.
            message["content"] = self._special.sub(_as_mere_text, message["content"])
        text: str = self.tokenizer.apply_chat_template(
            self._as_template_wants(messages), add_generation_prompt=True, tokenize=False, **options
        )
        return text


class Speller:
    """Turns a reply's tokens into text one by one. A character comes with its last token."""

    def __init__(self, chat: ChatFormat) -> None:
        self._decode = chat.decode
        # How a token is spelt can depend on the one before, so that is decoded with it.
        self._spelt: list[int] = []
        self._fresh: list[int] = []
        self._given, self.unfinished = 0, ""

    def peek(self, token: int) -> str:
        return self._decode([*self._spelt, *self._fresh, token])[self._given :]

    def add(self, token: int) -> str:
        text = self.peek(token)
        whole = text.rstrip("\N{REPLACEMENT CHARACTER}")
        self.unfinished = text[len(whole) :]
        self._fresh.append(token)
        self._given += len(whole)
        if whole and whole == text:
            self._spelt, self._fresh = self._fresh, []
            self._given = len(self._decode(self._spelt))
        return whole


def _as_mere_text(marker: re.Match[str]) -> str:
    return f"{marker[0][:1]}\N{ZERO WIDTH SPACE}{marker[0][1:]}"
