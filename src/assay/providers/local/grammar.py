"""The grammar that holds an answer to its schema, or its tool calls to theirs."""

import json
from typing import Any

import llguidance
import llguidance.hf

from assay.core.log import logger
from assay.core.model import Request
from assay.providers.local import dates, tool_text
from assay.providers.local.chat import ChatFormat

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


class _Vocabulary:
    """What llguidance needs of a tokenizer. By itself it bars every added token, such as <code>."""

    bos_token_id = None

    def __init__(self, chat: ChatFormat, size: int, ends: list[int]) -> None:
        self.eos_token_id = ends[0]
        self._read = llguidance.hf.from_tokenizer(chat.tokenizer, size, ends, slices=[])
        self.special_token_ids = sorted({*chat.markers, *ends})
        self.tokens = [self._read.decode_bytes([each]) for each in range(size)]

    def __call__(self, text: bytes) -> list[int]:
        return self._read.tokenize_bytes(text)


def vocabulary_of(chat: ChatFormat, size: int, ends: list[int]) -> llguidance.LLTokenizer:
    wrapped = llguidance.TokenizerWrapper(_Vocabulary(chat, size, ends))
    return llguidance.LLTokenizer(wrapped, size, ends)


def grammar_for(request: Request, chat: ChatFormat, spaced: bool = False) -> str | None:
    """If the answer may be `spaced`, it can start with the token that the model was taught."""
    if request.schema is not None:
        schema = dates.unforced(request.schema)
        if spaced:
            return f'start: " "? %json {json.dumps(schema | {"x-guidance": _JSON})}'
        return llguidance.LLMatcher.grammar_from_json_schema(schema, defaults=_JSON)
    if request.tools and not chat.knows_tools:
        schema = dates.unforced(tool_text.calls_schema(request.tools))
        calls = json.dumps(schema | {"x-guidance": _JSON})
        return _TEXT_THEN_CALLS.format(open=tool_text.OPEN, close=tool_text.CLOSE, calls=calls)
    return None


def matcher_of(grammar: str, vocabulary: llguidance.LLTokenizer) -> llguidance.LLMatcher | None:
    matcher = llguidance.LLMatcher(vocabulary, grammar, log_level=0)
    if matcher.is_error():
        reason = matcher.get_error().partition("\n")[0]
        logger.warning("This schema is checked after decoding, not during it: %s", reason)
        return None
    return matcher
