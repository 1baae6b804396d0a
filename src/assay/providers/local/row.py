"""One reply being written: its own sampling settings, random numbers and grammar."""

import json
from typing import Any

import llguidance
import torch
from transformers import TopKLogitsWarper, TopPLogitsWarper

from assay.core.errors import RequestError
from assay.core.log import logger
from assay.core.model import Finish, Reply, Request, ToolCall
from assay.core.usage import Tokens
from assay.providers.local import tool_text
from assay.providers.local.pending import PendingRequest
from assay.providers.local.weights import Weights
from assay.providers.reasoning import without_reasoning

# Fixed separators: given free whitespace, a small model can pad for ever.
_JSON: Any = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "coerce_one_of": True,
    "lenient": True,
}
# Free text, until it opens a call.
_TEXT_THEN_CALLS = r"""start: TEXT | opened %json {calls} "{close}"
opened[lazy]: TEXT "{open}"
TEXT: /(.|\n)*/
"""


class BatchRow:
    def __init__(self, weights: Weights, job: PendingRequest) -> None:
        self.job = job
        self.tokens: list[int] = []
        self._weights = weights
        request, defaults = job.request, weights.defaults
        room = weights.context - len(job.prompt)
        self._cap = min(request.max_tokens or room, room)

        self._temperature = request.temperature
        if self._temperature is None:
            sampled = defaults.do_sample or request.top_p is not None
            self._temperature = (defaults.temperature or 1.0) if sampled else 0.0
        self._filters: list[Any] = []
        if defaults.top_k:
            self._filters.append(TopKLogitsWarper(defaults.top_k))
        if (top_p := request.top_p or defaults.top_p or 1) < 1:
            self._filters.append(TopPLogitsWarper(top_p))
        self._random = torch.Generator()
        if request.seed is None:
            self._random.seed()
        else:
            self._random.manual_seed(request.seed % 2**63)
        self._grammar = _grammar(weights, request)

    @property
    def open(self) -> bool:
        return not self.job.reply.done()

    def advance(self, logits: torch.Tensor) -> None:
        """Choose the next token, and deliver the reply if that ends it."""
        token = self._choose(logits)
        self.tokens.append(token)
        if token in self._weights.end_tokens:
            self._deliver(self.tokens[:-1], "stop")
        elif self._grammar and not self._grammar.consume_token(token):
            reason = self._grammar.get_error().partition("\n")[0]
            self.job.finish(RequestError(f"{self._weights.name} lost the schema: {reason}"))
        elif self._grammar and self._grammar.is_stopped():
            self._deliver(self.tokens, "stop")
        elif len(self.tokens) >= self._cap:
            self._deliver(self.tokens, "length")

    def _choose(self, logits: torch.Tensor) -> int:
        if self._grammar:
            bias = bytearray(self._grammar.compute_logit_bias())
            allowed = torch.frombuffer(bias, dtype=torch.uint8)[: len(logits)]
            logits = logits.masked_fill(allowed == 0, -torch.inf)
        if not self._temperature or self._temperature < 1e-4:
            return int(logits.argmax())
        scores = logits[None] / self._temperature
        for keep_likely in self._filters:
            scores = keep_likely(None, scores)
        return int(torch.multinomial(scores[0].softmax(-1), 1, generator=self._random))

    def _deliver(self, tokens: list[int], finish: Finish) -> None:
        text = self._weights.tokenizer.decode(tokens, skip_special_tokens=True)
        used = Tokens(len(self.job.prompt), len(self.tokens))
        text = without_reasoning(text)
        calls: tuple[ToolCall, ...] = ()
        if self.job.request.tools and finish == "stop":
            text, calls = tool_text.read_calls(tool_text.with_tags(text, self.job.request.tools))
        self.job.finish(Reply(text, used, finish, calls))


def _grammar(weights: Weights, request: Request) -> llguidance.LLMatcher | None:
    if request.schema is not None:
        grammar = llguidance.LLMatcher.grammar_from_json_schema(request.schema, defaults=_JSON)
    elif request.tools and not weights.knows_tools:
        calls = json.dumps(tool_text.calls_schema(request.tools) | {"x-guidance": _JSON})
        grammar = _TEXT_THEN_CALLS.format(open=tool_text.OPEN, close=tool_text.CLOSE, calls=calls)
    else:
        return None
    matcher = llguidance.LLMatcher(weights.grammar_tokenizer, grammar, log_level=0)
    if matcher.is_error():
        reason = matcher.get_error().partition("\n")[0]
        logger.warning("This schema is checked after decoding, not during it: %s", reason)
        return None
    return matcher
