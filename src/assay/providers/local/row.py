"""One reply being written: first its thought, if it has one, and then its answer."""

import torch

from assay.core.errors import RequestError
from assay.core.logprobs import ALTERNATIVES, IMPOSSIBLE, TokenLogprob, of_answer
from assay.core.model import Finish, Reply, ToolCall
from assay.core.usage import Tokens
from assay.providers.local import tool_text
from assay.providers.local.chat import Speller
from assay.providers.local.grammar import grammar_for, matcher_of
from assay.providers.local.guesses import Guesser
from assay.providers.local.pending import END_THINK, THINK, PendingRequest
from assay.providers.local.sampler import TokenSampler
from assay.providers.local.weights import Weights
from assay.providers.reasoning import without_reasoning


class BatchRow:
    """`tokens` are the prompt's and then the reply's. A grammar holds only the answer."""

    def __init__(self, weights: Weights, job: PendingRequest) -> None:
        self.job, self._weights = job, weights
        request, prompt = job.request, job.prompt
        self.tokens = list(prompt.tokens)
        self.guesser = Guesser(self.tokens)
        cap = request.max_tokens or prompt.default_cap
        self._end = min(len(self.tokens) + cap, weights.context)
        self._sampler = TokenSampler(request, weights.defaults)
        self._speller = Speller(weights.chat)
        grammar = grammar_for(request, weights.chat, prompt.spaced)
        self._grammar = matcher_of(grammar, weights.vocabulary) if grammar else None
        self._thinking = prompt.opened
        self._opener = weights.chat.think_token if prompt.may_think and not prompt.opened else None
        self._may_pause = False
        self._logprobs: list[TokenLogprob] = []

    @property
    def open(self) -> bool:
        return not self.job.reply.done()

    def advance(self, logits: torch.Tensor) -> int:
        """Choose the next token, and deliver the reply if that ends it."""
        grammar = None if self._thinking else self._grammar
        token = self._sampler.choose(self._allowed(logits) if grammar else logits, self.tokens)
        self.tokens.append(token)
        ended = token in self._weights.end_tokens
        if not ended:
            self._spell(token, logits)
        if self._thinking:
            recent = "".join(self.job.pieces[-len(END_THINK) :])
            self._may_pause = END_THINK in recent
            self._thinking = not self._may_pause
        elif token == self._opener:
            self._thinking = True
        elif self._may_pause and self.job.pieces[-1].isspace():
            self._may_pause = False
        elif grammar and not ended:
            self._may_pause, consumed = False, grammar.consume_token(token)
            if not consumed:
                reason = grammar.get_error().partition("\n")[0]
                self.job.finish(RequestError(f"{self._weights.name} lost the schema: {reason}"))
            ended = grammar.is_stopped()
        self._opener = None
        if ended or len(self.tokens) >= self._end:
            self._deliver("stop" if ended else "length")
        return token

    def _allowed(self, logits: torch.Tensor) -> torch.Tensor:
        """What the grammar allows. Before that a thought may come, and then a line break."""
        assert self._grammar
        bias = bytearray(self._grammar.compute_logit_bias())
        allowed = torch.frombuffer(bias, dtype=torch.uint8)[: len(logits)]
        if self._opener is not None:
            allowed[self._opener] = 1
        if self._may_pause and self._speller.peek(likeliest := int(logits.argmax())).isspace():
            allowed[likeliest] = 1
        return logits.masked_fill(allowed == 0, -torch.inf)

    def _spell(self, token: int, logits: torch.Tensor) -> None:
        """Log-probabilities are from before the grammar, which would make a forced token sure."""
        if not self.job.request.logprobs or self._thinking:
            self._add_piece(token)
            return
        logprobs = logits.log_softmax(-1).clamp_(min=IMPOSSIBLE)
        values, tokens = logprobs.topk(ALTERNATIVES)
        others = tuple(zip(map(self._speller.peek, tokens.tolist()), values.tolist(), strict=True))
        self._logprobs.append(TokenLogprob(self._add_piece(token), float(logprobs[token]), others))

    def _add_piece(self, token: int) -> str:
        piece, pieces = self._speller.add(token), self.job.pieces
        pieces.append(piece.removeprefix(" ") if self.job.prompt.spaced and not pieces else piece)
        return pieces[-1]

    def _deliver(self, finish: Finish) -> None:
        request, prompt = self.job.request, self.job.prompt
        text = THINK * prompt.opened + "".join(self.job.pieces) + self._speller.unfinished
        text = "" if self._thinking else without_reasoning(text)
        calls: tuple[ToolCall, ...] = ()
        if request.tools:
            text, calls = tool_text.split_reply(text, request.tools)
        used = Tokens(len(prompt.tokens), len(self.tokens) - len(prompt.tokens))
        logprobs = of_answer(self._logprobs, text)
        calls = calls if finish == "stop" else ()
        self.job.finish(Reply(text, used, finish, calls, logprobs=logprobs))
