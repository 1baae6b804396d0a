"""Upper bounds on what a picture or a PDF costs in input tokens, by each vendor's published rule.

A rule goes by the model's name, so it holds wherever the model is hosted. Where a vendor has
published several figures for one model, the highest is used.
"""

import functools
import re
from collections.abc import Callable
from math import ceil

from assay.core.attachment import Attachment, any_model_tokens, patches

PictureRule = Callable[[int, int], int]

_OPENAI_MOST_PATCHES = 30_000  # it refuses a picture of more
_GEMINI_MOST_TOKENS = 2240  # from Gemini 3 on, at the highest media resolution
_GEMINI_TILE_TOKENS = 258


def _tiled(base: int, per_tile: int) -> PictureRule:
    """OpenAI's older rule: shrink to 2,048 by 768 pixels, and count squares of 512."""

    def tokens(width: int, height: int) -> int:
        scale = min(1, 2048 / max(width, height), 768 / min(width, height))
        return base + per_tile * patches(ceil(width * scale), ceil(height * scale), 512)

    return tokens


def _patched(multiplier: float, most: int = _OPENAI_MOST_PATCHES) -> PictureRule:
    """OpenAI's newer rule: count squares of 32 pixels."""
    return lambda width, height: ceil(min(patches(width, height, 32), most) * multiplier)


def _claude(most: int) -> PictureRule:
    """Anthropic has given both squares of 28 pixels, and the area over 750."""
    return lambda width, height: min(max(patches(width, height, 28), width * height // 750), most)


def _gemini(width: int, height: int) -> int:
    return _GEMINI_MOST_TOKENS


def _older_gemini(width: int, height: int) -> int:
    """Its tiles and the whole picture. A retired name may be answered by a newer model."""
    side = min(max(int(min(width, height) / 1.5), 256), 768)
    return max((patches(width, height, side) + 1) * _GEMINI_TILE_TOKENS, _GEMINI_MOST_TOKENS)


_GPT_4O_MINI, _ANY_PATCHED = _tiled(2833, 5667), _patched(2.46)
# The first that matches applies.
_RULES: tuple[tuple[str, PictureRule], ...] = (
    (r"gpt-4o-mini", _GPT_4O_MINI),
    (r"gpt-(4\.1|5(\.\d)?)-mini", _patched(1.62, 10_000)),
    (r"gpt-(4\.1|5(\.\d)?)-nano", _patched(2.46, 10_000)),
    (r"\bo4-mini", _patched(1.72, 10_000)),
    (r"gpt-4|gpt-5(\.1)?(-20|-chat|$)|\bo[13]\b", _tiled(85, 170)),
    (r"gpt-5\.[2-6]|gpt-6-astra", _patched(1.2)),
    (r"gpt-[5-9]", lambda *size: max(_ANY_PATCHED(*size), _tiled(85, 170)(*size))),
    (r"claude-(3|[a-z]+-4([-.][0-6])?(-20|[@:]|-v\d|$))", _claude(1640)),
    (r"claude", _claude(4784)),
    (r"gemini-[3-9]", _gemini),
    (r"gemini", _older_gemini),
)


def attachment_bound(attachment: Attachment, model: str, at_azure: bool = False) -> int:
    """A deployment at Azure whose name tells nothing could be any model, even gpt-4o-mini."""
    return attachment.tokens_by(_rule_of(model.lower()) or _unnamed(at_azure))


@functools.cache
def _rule_of(model: str) -> PictureRule | None:
    return next((rule for pattern, rule in _RULES if re.search(pattern, model)), None)


def _unnamed(at_azure: bool) -> PictureRule:
    rules = (any_model_tokens, _GPT_4O_MINI, _ANY_PATCHED) if at_azure else (any_model_tokens,)
    return lambda width, height: max(rule(width, height) for rule in rules)
