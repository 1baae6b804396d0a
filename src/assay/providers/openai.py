"""OpenAI's two formats, spoken to OpenAI, OpenRouter, Ollama or any compatible server."""

import json
import os
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import aiohttp

from assay.core.errors import RequestError
from assay.core.generation import Reasoning, merged
from assay.core.log import logger
from assay.core.model import Reply, Request
from assay.core.usage import Price
from assay.providers import chat_wire, responses_wire
from assay.providers.endpoint import Connection
from assay.providers.faults import ServerFault, first, read_fault
from assay.providers.http import NO_CONNECTION, Poster
from assay.providers.remote import RemoteModel, loop_size, prefix_size
from assay.providers.replies import stated_cost

T = TypeVar("T")

URLS = {
    "openai": "https://api.openai.com/v1",
    "openai-responses": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "ollama": "http://localhost:11434/v1",
}

_SAMPLING = ("temperature", "top_p", "seed")
_THINKING = ("reasoning_effort", "reasoning", "chat_template_kwargs")
_FORMATS = ("json_schema", "json_object", None)
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
# No tokenizer packs text this tightly, so a count below it means that the server dropped some.
_MOST_BYTES_PER_TOKEN = 8
_LEAST_CONTEXT = 2048


@dataclass
class _Dialect:
    """What one model at one endpoint has turned out to accept."""

    cap_name: str = "max_tokens"  # Ollama silently ignores the newer name, so it comes second
    unsupported: set[str] = field(default_factory=set)
    refused_switches: set[tuple[str, Reasoning]] = field(default_factory=set)
    tools_need_responses: bool = False
    cuts_prompts: bool = False
    # By schema, since a server that takes JSON Schema may still refuse one of them.
    formats: dict[str, int] = field(default_factory=dict)


_dialects: dict[tuple[str, str, str], _Dialect] = {}


class OpenAIModel(RemoteModel):
    def __init__(self, connection: Connection) -> None:
        api, model = connection.api, connection.model
        url = connection.url or URLS[api]
        super().__init__(connection, url, {"openrouter": api, "ollama": None}.get(api, "openai"))
        if api == "ollama" and not (self._host.endswith("ollama.com") or model.endswith("cloud")):
            self.pricing = connection.pricing or Price(0, 0)
        self._vendor = api.removesuffix("-responses")
        self._dialect = _dialects.setdefault((api, url, model), _Dialect())
        headers = {"Authorization": f"Bearer {connection.key}"} if connection.key else {}
        if connection.built_in and self._vendor == "openai":
            account = ((name, os.environ.get(each, "").strip()) for name, each in _ACCOUNT.items())
            headers |= {name: value for name, value in account if value}
        self._poster = Poster(url, headers)

    async def complete(self, request: Request) -> Reply:
        """Send the request, leaving out what the server refuses. Refusals are not billed."""
        schema = repr(request.schema)
        level = self._dialect.formats.get(schema, 0)
        # Both JSON modes produce an object; any other shape is asked for by the prompt alone.
        an_object = request.schema is not None and request.schema.get("type") == "object"
        while True:
            json_mode = _FORMATS[level] if an_object else None
            responses = self._connection.api == "openai-responses" or (
                self._dialect.tools_need_responses and bool(request.tools)
            )
            body = self._body(request, json_mode, responses)
            try:
                reply = await self._post(merged(body, request.extra_body or {}), responses)
            except ServerFault as fault:
                error = self._error(fault)
                if fault.status not in (400, 422) or type(error) is not RequestError:
                    raise error from None
                if not self._adapt(fault, body, request.reasoning):
                    if json_mode is None:
                        raise error from None
                    level += 1
            else:
                if level:
                    self._dialect.formats[schema] = level
                self._check_not_cut(request, reply)
                return reply

    async def close(self) -> None:
        await self._poster.close()

    def _body(self, request: Request, json_mode: str | None, responses: bool) -> dict[str, Any]:
        wire = responses_wire if responses else chat_wire
        body = {"model": self._connection.model, **wire.body(request, json_mode)}
        body |= {name: getattr(request, name) for name in _SAMPLING}
        if responses:
            body |= {"seed": None, "max_output_tokens": request.max_tokens}
        else:
            body[self._dialect.cap_name] = request.max_tokens
        if self._connection.api == "openrouter":
            self._mark_for_caching(request, body)
        if level := request.reasoning:
            switches = self._switches(level, responses).items()
            body |= {k: v for k, v in switches if (k, level) not in self._dialect.refused_switches}
        unsupported = self._dialect.unsupported
        return {k: v for k, v in body.items() if v is not None and k not in unsupported}

    def _switches(self, level: Reasoning, responses: bool) -> dict[str, Any]:
        effort = "none" if level == "off" else level
        if responses or self._connection.api == "openrouter":
            return {"reasoning": {"effort": effort}}
        if level != "off" or self._connection.api == "ollama" or self._host == "api.openai.com":
            return {"reasoning_effort": effort}
        return {"reasoning_effort": effort, "chat_template_kwargs": {"enable_thinking": False}}

    def _mark_for_caching(self, request: Request, body: dict[str, Any]) -> None:
        """Through OpenRouter, Anthropic's and Google's models cache only up to a marked message."""
        messages = body["messages"]
        marked = []
        if messages[0]["role"] == "system" and self._worth_caching(prefix_size(request)):
            marked.append(messages[0])
        if self._worth_caching(loop_size(request)) and messages[-1]["content"]:
            marked.append(messages[-1])
        for message in marked:
            part = {"type": "text", "text": message["content"]}
            message["content"] = [part | {"cache_control": {"type": "ephemeral"}}]

    def _adapt(self, fault: ServerFault, body: dict[str, Any], level: Reasoning | None) -> bool:
        """Learn from a refused parameter. Returns whether the request is worth sending again."""
        param = fault.param.partition(".")[0]
        with_tools = "tools" in body and "messages" in body and self._connection.api == "openai"
        # Servers that lack a switch for thinking seldom fill in `param`, but they do name it.
        named = [n for n in _THINKING if n in body and n in f"{param} {fault.message}".lower()]
        if param == "reasoning_effort" and with_tools and not (named and level == "off"):
            self._dialect.tools_need_responses = True
            return True
        if named and level:
            if level != "off" and "unsupported_value" in fault.codes:  # it has other levels
                return False
            return self._leave_out(named[0], self._dialect.refused_switches, (named[0], level))
        if param == "include" and param in body:  # a model that has no reasoning to hand over
            self._dialect.unsupported.add(param)
            return True
        unsupported = {"unsupported_parameter", "unsupported_value"} & set(fault.codes)
        # The Responses API gives no code for this, so there the parameter's name must do.
        if param not in body or not (unsupported or "input" in body):
            return False
        if param == "max_tokens":
            self._dialect.cap_name = "max_completion_tokens"
            return True
        out_of_range = any(code.endswith(("_max_value", "_min_value")) for code in fault.codes)
        optional = param in _SAMPLING and not out_of_range
        return optional and self._leave_out(param, self._dialect.unsupported, param)

    def _leave_out(self, param: str, refused: set[T], entry: T) -> bool:
        if entry not in refused:
            refused.add(entry)
            logger.warning("%s does not take %s, so it is left out.", self.name, param)
        return True

    async def _post(self, body: dict[str, Any], responses: bool) -> Reply:
        wire = responses_wire if responses else chat_wire
        try:
            status, headers, content = await self._poster.post(wire.PATH, body)
        except NO_CONNECTION as error:
            raise self._unreachable(error) from None
        except aiohttp.ClientError:
            raise self._broken() from None
        self._answered = True
        try:
            data = first(json.loads(content))
        except (ValueError, RecursionError):
            text = content[:2000].decode(errors="replace")
            data = {"error": f"the body is not JSON: {text}" if status == 200 else text}
        if status != 200:
            raise read_fault(status, headers, data)
        reply: Reply = wire.reply(headers, data)
        if self._connection.api == "openrouter" or self._host == "openrouter.ai":
            return replace(reply, cost_usd=stated_cost(first(data.get("usage"))))
        return reply

    def _check_not_cut(self, request: Request, reply: Reply) -> None:
        if reply.tokens is None or self._dialect.cuts_prompts:
            return
        if sum(len(each.content) for each in request.messages) < _LEAST_CONTEXT:
            return
        sent = sum(len("".join(each.content.split()).encode()) for each in request.messages)
        if reply.tokens.input * _MOST_BYTES_PER_TOKEN < sent:
            self._dialect.cuts_prompts = True
            logger.warning(
                "%s read only %d tokens of a prompt of %d bytes, so its server may be cutting "
                "prompts. Raise its context size; for Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx.",
                self.name,
                reply.tokens.input,
                sent,
            )
