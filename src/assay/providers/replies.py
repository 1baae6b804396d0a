"""The parts of a reply that every format has, read with suspicion."""

import json
import math
from typing import Any

from assay.core.loose_json import as_json
from assay.core.model import ToolCall
from assay.core.usage import Tokens
from assay.providers.faults import first


def clean(text: Any) -> str:
    """JSON can carry half of a surrogate pair, which nothing downstream could encode."""
    return text.encode(errors="replace").decode() if isinstance(text, str) else ""


def tool_call(name: Any, arguments: Any, call_id: Any) -> ToolCall:
    """Arguments come as JSON text, as an object, or not at all."""
    if arguments is None or (isinstance(arguments, str) and not arguments.strip()):
        arguments = {}
    text = as_json(arguments if isinstance(arguments, str) else json.dumps(arguments))
    value = json.loads(text or "0")
    if isinstance(value, str):  # encoded twice
        value = json.loads(as_json(value) or "0") if value.strip() else {}
    parsed = {} if value is None else value if isinstance(value, dict) else None
    return ToolCall(clean(name) or "unnamed", parsed, clean(call_id))


def tokens_of(usage: dict[str, Any], read: str, written: str) -> Tokens | None:
    """OpenAI's two formats differ only in what they call the tokens `read` and `written`."""

    def count(source: dict[str, Any], name: str) -> int:
        value = source.get(name)
        return int(value) if isinstance(value, int | float) and 0 < value < 2**40 else 0

    prompt, total = count(usage, read), count(usage, "total_tokens")
    # Some servers leave reasoning out of the completion count, but not out of the total.
    output = max(count(usage, written), total - prompt)
    if not prompt or not {written, "total_tokens"} & usage.keys():
        return None
    details = first(usage.get(f"{read}_details"))
    hits = count(details, "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
    cached = min(hits, prompt)
    return Tokens(
        prompt, output, cached, min(count(details, "cache_write_tokens"), prompt - cached)
    )


def stated_cost(usage: dict[str, Any]) -> float | None:
    """OpenRouter's. With the user's own key for the provider behind it, `cost` is only its fee."""
    parts = [usage.get("cost")]
    if usage.get("is_byok"):
        parts.append(first(usage.get("cost_details")).get("upstream_inference_cost"))
    amounts = [p for p in parts if isinstance(p, int | float) and math.isfinite(p) and p >= 0]
    return float(sum(amounts)) if len(amounts) == len(parts) else None
