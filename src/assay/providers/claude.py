"""The rules that Claude's two hosts, Anthropic and Bedrock, share."""

import math
from dataclasses import replace
from itertools import takewhile
from typing import Any

from pydantic_ai.profiles.anthropic import ANTHROPIC_THINKING_BUDGET_MAP

from assay.core.attachment import Attachment
from assay.core.model import Request, ToolSpec
from assay.providers.faults import first
from assay.providers.native import NativeModel
from assay.providers.remote import loop_size, prefix_size

# Claude demands a cap. A model whose limit is unknown gets this one, and its refusal names its own.
LARGEST_CAP = 128_000
SMALLEST_THINKING_BUDGET = 1024
THINKING_SHARE = 0.75  # of the cap, at most
# Tools and schemas are explained to the model in a hidden prompt, which is billed.
HIDDEN_PROMPT_TOKENS = 700


class ClaudeHostModel(NativeModel):
    """A model at one of Claude's hosts. `_host_name` starts the names of the library's settings."""

    _host_name: str
    _is_claude = True
    _last = _heading = ""
    _last_attachments: tuple[Attachment, ...] = ()

    async def input_bound(self, request: Request) -> int:
        hidden = request.tools or request.schema or _tools_used(request)
        return await super().input_bound(request) + (HIDDEN_PROMPT_TOKENS if hidden else 0)

    def _least_cap(self, request: Request) -> int:
        own = request.extra_body or {}
        thinking = first(first(own.get("additionalModelRequestFields", own)).get("thinking"))
        budget = thinking.get("budget_tokens") or self._thinking_budget(request)
        return math.ceil(budget / THINKING_SHARE) if isinstance(budget, int) else 0

    def _thinking_budget(self, request: Request) -> int:
        """In tokens, or 0 if the model takes a level or is not to think."""
        adaptive = self._adapter.profile.get("anthropic_supports_adaptive_thinking")
        if adaptive or not self._is_claude or not request.reasoning or request.reasoning == "off":
            return 0
        return ANTHROPIC_THINKING_BUDGET_MAP[request.reasoning]

    def _as_taken(self, request: Request) -> Request:
        limit: Any = self._adapter.profile.get("anthropic_max_output_tokens")
        cap = request.max_tokens or (LARGEST_CAP if self._is_claude else None)
        cap = min(cap, limit) if cap and limit else cap
        schema = None if _has_open_object(request.schema) else request.schema
        request = replace(request, max_tokens=cap, schema=schema, seed=None, logprobs=None)
        return super()._as_taken(request)

    def _with_settings(self, request: Request) -> tuple[Request, dict[str, Any]]:
        """The request as the library is to have it, and the settings that go with it."""
        settings: dict[str, Any] = {}
        if not request.tools and (used := _tools_used(request)):
            # A history that holds calls must come with tools, so these are named but forbidden.
            # Thinking is signed together with the real tools, and would be refused without them.
            messages = tuple(replace(each, extras=None) for each in request.messages)
            request = replace(request, messages=messages, tools=used)
            settings["tool_choice"] = "none"
        budget, cap = self._thinking_budget(request), request.max_tokens or 0
        if not budget:
            return request, settings
        if cap <= SMALLEST_THINKING_BUDGET:
            self._warn(
                f"cannot think within an output cap of {SMALLEST_THINKING_BUDGET:,} tokens or "
                "less, so reasoning is left out. Raise max_tokens."
            )
            return replace(request, reasoning=None), settings
        room = max(int(cap * THINKING_SHARE), SMALLEST_THINKING_BUDGET)
        budget = min(budget, room)
        return request, settings | self._thinking({"type": "enabled", "budget_tokens": budget})

    def _thinking(self, config: dict[str, Any]) -> dict[str, Any]:
        return {"anthropic_thinking": config}

    def _cache_marks(self, request: Request) -> dict[str, Any]:
        marks: dict[str, Any] = {}
        if self._worth_caching(prefix_size(request)):
            marked = "instructions" if request.messages[0].role == "system" else "tool_definitions"
            marks[f"{self._host_name}_cache_{marked}"] = True
        if self._worth_caching(loop_size(request)):
            marks[f"{self._host_name}_cache_messages"] = True
        elif self._connection.cache_from is not None:
            marks["heading"] = self._shared_heading(request)
        return marks

    def _shared_heading(self, request: Request) -> str:
        """The paragraphs, such as a list of labels, that this prompt and the last one open with."""
        if (attachments := request.attachments) != self._last_attachments:
            # They come first, so nothing after them would be read from the cache.
            self._last, self._heading, self._last_attachments = "", "", attachments
        prompt = next((each.content for each in request.messages if each.role == "user"), "")
        if not (self._heading and prompt.rstrip().startswith(f"{self._heading}\n\n")):
            pairs = zip(prompt.rstrip().split("\n\n")[:-1], self._last.split("\n\n"), strict=False)
            heading = "\n\n".join(one for one, _ in takewhile(lambda p: p[0] == p[1], pairs))
            size = prefix_size(request) + len(heading.encode())
            self._heading = heading if heading.strip() and self._worth_caching(size) else ""
        self._last = prompt
        return self._heading


def _tools_used(request: Request) -> tuple[ToolSpec, ...]:
    names = dict.fromkeys(call.name for each in request.messages for call in each.tool_calls)
    return tuple(ToolSpec(name, "", {"type": "object", "properties": {}}) for name in names)


def _has_open_object(schema: Any) -> bool:
    """An object is allowed only the keys that it lists, which would leave a dict empty."""
    if isinstance(schema, list):
        return any(map(_has_open_object, schema))
    if not isinstance(schema, dict):
        return False
    kinds = kind if isinstance(kind := schema.get("type"), list) else [kind]
    more = schema.get("additionalProperties", False) is not False or "patternProperties" in schema
    is_open = "object" in kinds and (more or not schema.get("properties"))
    return is_open or _has_open_object([*schema.values()])
