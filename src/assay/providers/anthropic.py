"""`anthropic:` speaks the Messages API."""

from dataclasses import replace
from typing import Any

from anthropic import AsyncAnthropic
from pydantic_ai.models.anthropic import AnthropicModel as Adapter
from pydantic_ai.providers.anthropic import AnthropicProvider

from assay.core.model import Reply, Request, ToolSpec
from assay.providers.endpoint import Connection
from assay.providers.native import NativeModel
from assay.providers.remote import loop_size, prefix_size

URL = "https://api.anthropic.com"
# The API demands a cap.
MAX_TOKENS = 16_000
# It explains tools and schemas to the model in a hidden prompt, which is billed.
HIDDEN_PROMPT_TOKENS = 700


class AnthropicModel(NativeModel):
    """A model behind Anthropic's Messages API."""

    _vendor = "anthropic"

    def __init__(self, connection: Connection) -> None:
        # The SDK adds the /v1 that people are used to typing.
        url = (connection.url or URL).rstrip("/").removesuffix("/v1")
        super().__init__(connection, url, "anthropic")
        client = AsyncAnthropic(
            api_key=connection.key or "unused",
            base_url=url,
            max_retries=0,
            timeout=self._http.timeout,
            http_client=self._http,
        )
        self._adapter = Adapter(
            connection.model, provider=AnthropicProvider(anthropic_client=client)
        )

    async def input_bound(self, request: Request) -> int:
        hidden = request.tools or request.schema or _tools_used(request)
        return await super().input_bound(request) + (HIDDEN_PROMPT_TOKENS if hidden else 0)

    def _can_enforce(self, schema: dict[str, Any]) -> bool:
        return super()._can_enforce(schema) and not _has_open_object(schema)

    async def _send(self, request: Request) -> Reply:
        particular: dict[str, Any] = (
            {"extra_body": request.extra_body} if request.extra_body else {}
        )
        if self._worth_caching(prefix_size(request)):
            has_instructions = request.messages[0].role == "system"
            marked = "instructions" if has_instructions else "tool_definitions"
            particular[f"anthropic_cache_{marked}"] = True
        if self._worth_caching(loop_size(request)):
            particular["anthropic_cache_messages"] = True
        if not request.tools and (used := _tools_used(request)):
            # A history that holds calls must come with tools, so these are named but forbidden.
            request = replace(request, tools=used)
            particular["tool_choice"] = "none"
        request = replace(request, max_tokens=request.max_tokens or MAX_TOKENS, seed=None)
        return await self._exchange(request, **particular)


def _tools_used(request: Request) -> tuple[ToolSpec, ...]:
    names = dict.fromkeys(call.name for each in request.messages for call in each.tool_calls)
    return tuple(ToolSpec(name, "", {"type": "object", "properties": {}}) for name in names)


def _has_open_object(schema: Any) -> bool:
    """Anthropic allows an object only the keys that it lists, which would leave a dict empty."""
    if isinstance(schema, list):
        return any(map(_has_open_object, schema))
    if not isinstance(schema, dict):
        return False
    is_open = schema.get("additionalProperties") or not schema.get("properties")
    return bool(schema.get("type") == "object" and is_open) or _has_open_object([*schema.values()])
