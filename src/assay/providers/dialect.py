"""What one model at one server accepts: known from its name, or learned from what it refuses."""

import re
from dataclasses import replace
from typing import Any, Literal

from assay.core.generation import Reasoning
from assay.core.log import logger
from assay.core.model import Request
from assay.providers import cap_refusals, chat_wire, ollama_wire, responses_wire
from assay.providers.endpoint import Connection
from assay.providers.faults import ServerFault, first
from assay.providers.strict_schema import JsonMode

Wire = Literal["chat", "responses", "ollama"]

_SAMPLING = ("temperature", "top_p", "seed")
_EFFORTS = ("none", "minimal", "low", "medium", "high")
_STANDARD_SWITCHES = ("reasoning_effort", "reasoning", "think")
_SWITCHES = ("chat_template_kwargs", "enable_thinking", *_STANDARD_SWITCHES, "thinking")
_OF_A_VALUE = re.compile(r"\bnone\b|\bminimal\b|\blow\b|mandatory|supported values|one of")
_ONLY_STREAMS = re.compile(r"only supports? stream|stream\W+must be (set to )?true")
_OPENS_REASONING = re.compile(r"(?i)\br1\b|qwq|think|reason|qwen-?3\.[5-9]|minimax|nemotron|glm")
_MOST_ROOMS = 10_000

# OpenAI's models, by name.
_REASONS = re.compile(r"o\d|gpt-[5-9]")
_NEVER_REASONS = re.compile(r"gpt-[34]|gpt-5-chat")
_REASONS_UNASKED = re.compile(r"o\d|gpt-5(-|$|\.[5-9])|gpt-[6-9]")
_TOOLS_NEED_RESPONSES = re.compile(r"gpt-(5\.[4-9]|[6-9])")
_LEAST_EFFORT = (
    (re.compile(r"o\d|gpt-6[.\d]*-astra|gpt-6\.\d+-sol"), "low"),
    (re.compile(r"gpt-5(-mini|-nano|-20|$)"), "minimal"),
)


class Dialect:
    """The form of request that a model takes. Every run in the process shares it.

    Refusals are not billed, so a request is sent as it was asked and changed only if refused.
    """

    def __init__(self, connection: Connection, host: str) -> None:
        self._name, self._api, self._model = connection.name, connection.api, connection.model
        self._at_openai = host == "api.openai.com" or self._api == "azure"
        newer = self._at_openai or (self._api == "openai" and _REASONS.match(self._model))
        # Some servers silently ignore the newer name, so elsewhere it comes second.
        self._cap_name = "max_completion_tokens" if newer else "max_tokens"
        self._cap_limit: int | None = None
        self._context: int | None = None
        self._room: dict[int, int] = {}  # by the hash of a prompt that left less than its cap
        self._least_effort: str | None = "none"
        where = f"{host} {self._model}".lower()
        self._deepseek, self._qwen = "deepseek" in where, bool(re.search("dashscope|qwen", where))
        self._refused: set[tuple[str, Reasoning | None]] = set()
        self._warned: set[str] = set()
        self._tools_need_responses = self._thinks_only_streamed = self._only_streams = False
        self._takes_levels = self._takes_include = self._streams_logprobs = True
        self._streams, self._has_streamed, self._responses_hide_cuts = True, False, False
        self.native = self._api == "ollama"
        self.opens_reasoning: dict[Reasoning | None, bool] = {}  # whether its prompt does so
        # By schema, since a server that takes JSON Schema may still refuse one of them.
        self._json_steps: dict[str, int] = {}
        self.no_counters: set[str] = set()

    def wire(self, request: Request) -> Wire:
        if self._api == "openai-responses" or (self._tools_need_responses and request.tools):
            return "chat" if self._responses_hide_cuts else "responses"
        return "ollama" if self.native else "chat"

    def streamed(self, request: Request, worth_it: bool) -> bool:
        thinks = self._thinks_only_streamed and request.reasoning not in (None, "off")
        if self._only_streams or (self._streams and thinks):
            return True
        if request.logprobs:
            return self._streams and self._streams_logprobs and (worth_it or self.native)
        return self._streams and worth_it

    def json_step(self, request: Request) -> int:
        """How many of the `json_modes` of the request's schema are known to be refused."""
        return self._json_steps.get(repr(request.schema), 0)

    def note_json_step(self, request: Request, step: int) -> None:
        if step and step > self.json_step(request):
            self._json_steps[repr(request.schema)] = step

    def note_stream(self, whole: bool) -> None:
        """A server whose streams never end with a reason and usage is asked for whole replies."""
        self._has_streamed |= whole
        self._streams = self._streams and self._has_streamed

    def avoid_responses(self) -> None:
        self._responses_hide_cuts = True
        self.warn_once(
            "cut replies",
            "is at llama.cpp's server, whose Responses API does not say when a reply was cut "
            "short. It is asked through Chat Completions instead.",
        )

    def may_open_reasoning(self, request: Request) -> bool:
        """Until a reply has shown whether the prompt holds the opening tag, the name must tell."""
        likely = request.reasoning != "off" and bool(_OPENS_REASONING.search(self._model))
        return self.opens_reasoning.get(request.reasoning, likely)

    def note_unwanted_reasoning(self) -> None:
        """It reasoned though told not to, so from now on it gets every vendor's switch."""
        self._deepseek = self._qwen = True

    def body(
        self,
        request: Request,
        wire: Wire,
        json_mode: JsonMode,
        streamed: bool,
        prompt_bound: int = 0,
    ) -> dict[str, Any]:
        level, cap = request.reasoning, self._cap(request, prompt_bound)
        if self._refused or cap != request.max_tokens:
            refused = (n for n in (*_SAMPLING, "logprobs") if (n, level) in self._refused)
            request = replace(request, max_tokens=cap, **dict.fromkeys(refused))  # type: ignore[arg-type]
        if wire == "ollama":
            body = ollama_wire.body(request, json_mode) | {"stream": streamed}
        elif wire == "responses":
            body = responses_wire.body(request, json_mode, self._takes_include)
            body["stream"] = streamed or None
        else:
            body = chat_wire.body(request, json_mode) | {self._cap_name: cap}
            body |= {"stream": True, "stream_options": {"include_usage": True}} if streamed else {}
        if level:
            switches = self._switches(level, wire).items()
            body |= {k: v for k, v in switches if (k, level) not in self._refused}
        if self._thinks_only_streamed and not streamed:
            body["enable_thinking"] = False
        return {"model": self._model} | {k: v for k, v in body.items() if v is not None}

    def foresee(self, request: Request) -> None:
        """Take as learned what OpenAI is known to refuse, for when a refusal would take a day."""
        model, level = self._model.removeprefix("ft:"), request.reasoning
        if level and _NEVER_REASONS.match(model):
            self._refused |= {(name, level) for name in _SWITCHES}
            self._leave_out("reasoning_effort", level)
        elif _REASONS.match(model) and not _NEVER_REASONS.match(model):
            self._at_openai, self._cap_name = True, "max_completion_tokens"
            if self._least_effort == "none":
                self._least_effort = next((e for it, e in _LEAST_EFFORT if it.match(model)), "none")
            self._tools_need_responses |= bool(_TOOLS_NEED_RESPONSES.match(model))
            stopped = level == "off" and self._least_effort == "none"
            if not stopped and (level or _REASONS_UNASKED.match(model)):
                for name in ("temperature", "top_p", "logprobs"):
                    if getattr(request, name) is not None:
                        self._leave_out(name, level)

    def learn(
        self, fault: ServerFault, request: Request, body: dict[str, Any], prompt_bound: int
    ) -> bool:
        """Learn from a refusal of `body`. Returns whether it was about the request's form."""
        if fault.lost or fault.status not in (400, 403, 413, 422, 429, 501):
            return False
        if self._learn_cap(fault, request, body, prompt_bound):
            return True
        said = f"{fault.param} {fault.message}".lower()
        if fault.too_long or fault.status in (413, 429) or "content_filter" in fault.codes:
            return False
        if self._learn_streaming(said, body):
            return True
        if "top_logprobs" in body and re.search(r"log.?prob", said):  # OpenAI's can be a 403
            return self._leave_out("logprobs", request.reasoning)
        if fault.status not in (400, 422):
            return False
        return self._learn_reasoning(fault, said, request, body) or self._learn_parameter(
            fault, said, request, body
        )

    def _cap(self, request: Request, prompt_bound: int) -> int | None:
        if not (cap := request.max_tokens):
            return None
        if self._context and cap >= self._context >= 4 * prompt_bound:  # it is sure to be refused
            cap = self._context - prompt_bound
        if self._room:
            cap = min(cap, self._room.get(_hash(request), cap))
        return min(cap, self._cap_limit or cap)

    def _switches(self, level: Reasoning, wire: Wire) -> dict[str, Any]:
        effort = self._least_effort if level == "off" else level
        if wire == "ollama":
            if level == "off" and "gpt-oss" not in self._model:  # which takes only levels
                return {"think": False}
            return {"think": not self._takes_levels or (level if level in _EFFORTS[2:] else "low")}
        if wire == "responses" or self._api == "openrouter":
            return {"reasoning": effort and {"effort": effort}}
        switches: dict[str, Any] = {"reasoning_effort": effort}
        if self._at_openai or self._api == "ollama":
            return switches
        if level == "off":
            switches["chat_template_kwargs"] = {"enable_thinking": False}
        if self._deepseek:
            switches["thinking"] = {"type": "disabled" if level == "off" else "enabled"}
        return switches | ({"enable_thinking": level != "off"} if self._qwen else {})

    def _learn_cap(
        self, fault: ServerFault, request: Request, body: dict[str, Any], prompt_bound: int
    ) -> bool:
        sent = (
            body.get("max_tokens")
            or body.get("max_completion_tokens")
            or body.get("max_output_tokens")
        )
        if not (cap := sent or first(body.get("options")).get("num_predict")):
            return False
        if (limit := cap_refusals.fixed_limit(fault)) and limit < cap:
            self._cap_limit = limit
            return True
        if room := cap_refusals.cap_that_fits(fault, cap, prompt_bound):
            self._context = cap_refusals.context_size(fault)
            self._room = self._room if len(self._room) < _MOST_ROOMS else {}
            self._room[_hash(request)] = room
        return bool(room)

    def _learn_streaming(self, said: str, body: dict[str, Any]) -> bool:
        if re.search(r"enable_thinking.*\b(non-)?stream", said):  # DashScope's Qwen3
            self._qwen = self._thinks_only_streamed = True
            self._streams = self._streams and not body.get("stream")
        elif not body.get("stream"):
            self._only_streams |= (needed := bool(_ONLY_STREAMS.search(said)))
            return needed
        elif not re.search(r"\bstream(ing|ed|_options)?\b|include_usage", said):
            return False
        elif "logprobs" in said:  # llama.cpp, with tools
            self._streams_logprobs = False
        else:
            self._streams = False
        return True

    def _learn_reasoning(
        self, fault: ServerFault, said: str, request: Request, body: dict[str, Any]
    ) -> bool:
        if "tools" in body and "messages" in body and self._api in ("openai", "azure"):
            of_tools = "tool" in said or "reasoning_effort" not in body
            if of_tools and (fault.param == "reasoning_effort" or "/responses" in said):
                self._tools_need_responses = True
                return True
        # Servers that lack a switch for thinking seldom fill in `param`, but they do name it.
        said = said.replace("thinking", "think") if "think" in body else said
        named = [name for name in _SWITCHES if name in body and re.search(rf"\b{name}\b", said)]
        if not (level := request.reasoning) or not named or fault.param in _SAMPLING:
            return False
        switch = named[0]
        self._deepseek |= (variant := "unknown variant" in said)  # its wording, under any name
        if switch not in _STANDARD_SWITCHES or (level == "off" and (variant or "thinking" in body)):
            self._refused.add((switch, level))  # another switch is left
            return True
        if switch == "think" and "value" in said and isinstance(body[switch], str):
            self._takes_levels = False
            return True
        if level != "off":  # if it has other levels, the choice is the user's
            return "unsupported_value" not in fault.codes and self._leave_out(switch, level)
        if switch != "think" and ("unsupported_value" in fault.codes or _OF_A_VALUE.search(said)):
            sent = body.get("reasoning_effort") or body["reasoning"]["effort"]
            higher = _EFFORTS[_EFFORTS.index(sent) + 1 :]
            offered = [each for each in higher if re.search(rf"\b{each}\b", said)]
            if usable := offered or higher[:-2]:
                self._least_effort = usable[0]
                return True
        return self._leave_out(switch, level)

    def _learn_parameter(
        self, fault: ServerFault, said: str, request: Request, body: dict[str, Any]
    ) -> bool:
        param = re.split(r"[.\[]", fault.param)[0]
        if param == "include" and param in body:  # a model that has no reasoning to hand over
            self._takes_include = False
            return True
        if any(code.endswith(("_max_value", "_min_value")) for code in fault.codes):
            return False
        coded = {"unsupported_parameter", "unsupported_value", "unknown_parameter"} & set(
            fault.codes
        )
        # The Responses API, Azure's older versions and many proxies give no code for this.
        worded = re.search(r"unsupported|not support|unrecognized|unknown (name|param|field)", said)
        if not (coded or worded or "input" in body):
            return False
        optional = ("max_tokens", "max_completion_tokens", *_SAMPLING)
        param = param or next(
            (n for n in optional if n in body and re.search(rf"\b{n}\b", said)), ""
        )
        if param not in optional or param not in body:
            return False
        if param in _SAMPLING:
            return self._leave_out(param, request.reasoning)
        self._cap_name = "max_completion_tokens" if param == "max_tokens" else "max_tokens"
        return True

    def _leave_out(self, param: str, level: Reasoning | None) -> bool:
        """By level, since a model may take while it does not reason what it refuses otherwise."""
        self._refused.add((param, level))
        self.warn_once(param, f"does not take {param}, so it is left out.")
        return True

    def warn_once(self, subject: str, predicate: str) -> None:
        if subject not in self._warned:
            self._warned.add(subject)
            logger.warning("%s %s", self._name, predicate)


def _hash(request: Request) -> int:
    return hash(tuple((each.content, each.attachments) for each in request.messages))
