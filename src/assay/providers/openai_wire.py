"""Read what OpenAI-compatible servers send back. Real ones stray from the format in many ways.

Faults are classified by status and structured fields, never by numbers found in a message.
"""

import json
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from assay.core import errors
from assay.core.model import Finish, Reply
from assay.core.usage import Tokens
from assay.providers.reasoning import without_reasoning

_FINISH: dict[str, Finish] = {"length": "length", "content_filter": "refused"}
_STATUS_OF_CODE = {
    "invalid_api_key": 401,
    "authentication_error": 401,
    "model_not_found": 404,
    "invalid_request_error": 400,
    "rate_limit_exceeded": 429,
}


@dataclass
class Fault(Exception):
    """An error from the server. `lost` means that it came in place of a billable reply."""

    status: int
    message: str
    codes: tuple[str, ...] = ()
    param: str = ""
    retry_after: float = 0.0
    lost: bool = False

    def as_error(self, model: str) -> errors.ModelError:
        said = f"(HTTP {self.status}): {self.message.rstrip('.')}."
        if self.status == 402 or "insufficient_quota" in self.codes:
            return errors.ProviderError(f"The account for {model} has no credit left {said}")
        if self.status in (401, 403):
            return errors.ProviderError(f"{model} denied access {said} Check OPENAI_API_KEY.")
        if 300 <= self.status < 400:
            return errors.ProviderError(
                f"The server of {model} redirects elsewhere (HTTP {self.status}), and prompts go "
                "only where you send them. Set the base URL to the final address."
            )
        if self.status in (404, 405) or "model_not_found" in self.codes:
            return errors.ProviderError(
                f"{model} was not found {said} Check its name, and the base URL, which "
                "usually ends in /v1."
            )
        if {"context_length_exceeded", "exceed_context_size_error"} & set(self.codes):
            return errors.PromptTooLong(f"The prompt is too long for {model} {said}")
        if {"content_filter", "content_policy_violation"} & set(self.codes):
            return errors.Refused(f"The content filter of {model} refused the request {said}")
        if self.status in (200, 408, 409, 429) or self.status >= 500:
            return errors.TransientError(
                f"{model} failed {said}",
                # A gateway that gave up waiting says nothing about the work behind it.
                lost=self.lost or self.status in (504, 524),
                retry_after=self.retry_after,
            )
        return errors.RequestError(f"{model} rejected the request {said}")


def read_response(status: int, headers: Mapping[str, str], content: bytes) -> Reply:
    """The reply in an HTTP response. Raises `Fault`."""
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        text = content[:2000].decode(errors="replace")
        body = {"error": f"the body is not JSON: {text}" if status == 200 else text}
    body = _first(body)
    choice = _first(body.get("choices"))
    message = choice.get("message")
    failed = choice.get("finish_reason") == "error" or choice.get("error")
    if status != 200 or failed or not isinstance(message, dict):
        raise _fault(status, headers, choice.get("error") or body.get("error") or body)
    text = without_reasoning(_text(message.get("content")))
    finish = _FINISH.get(str(choice.get("finish_reason")), "stop")
    if refusal := message.get("refusal"):
        text, finish = _text(refusal), "refused"
    return Reply(text, _tokens(_first(body.get("usage"))), finish)


def _first(value: Any) -> dict[str, Any]:
    """An object, or the first of a list of them, or else an empty one."""
    if isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, dict) else {}


def _text(content: Any) -> str:
    if isinstance(content, list):
        parts = map(_first, content)
        content = "".join(
            str(part.get("text") or "") for part in parts if part.get("type") == "text"
        )
    # JSON can carry half of a surrogate pair, which nothing downstream could encode.
    return content.encode(errors="replace").decode() if isinstance(content, str) else ""


def _tokens(usage: dict[str, Any]) -> Tokens | None:
    def count(source: dict[str, Any], name: str) -> int:
        value = source.get(name)
        return int(value) if isinstance(value, int | float) and 0 < value < 2**40 else 0

    prompt, total = count(usage, "prompt_tokens"), count(usage, "total_tokens")
    # Some servers leave reasoning out of the completion count, but not out of the total.
    output = max(count(usage, "completion_tokens"), total - prompt)
    if not prompt or not {"completion_tokens", "total_tokens"} & usage.keys():
        return None
    details = _first(usage.get("prompt_tokens_details"))
    cached = min(count(details, "cached_tokens"), prompt)
    return Tokens(
        prompt, output, cached, min(count(details, "cache_write_tokens"), prompt - cached)
    )


def _fault(status: int, headers: Mapping[str, str], error: Any) -> Fault:
    fields = _first(error)
    said = fields.get("message") or fields.get("detail") or (None if fields else error)
    message = " ".join(str(said or "the response holds no reply").split())
    if "n_prompt_tokens" in fields:
        message += f" ({fields['n_prompt_tokens']} tokens; the context holds {fields.get('n_ctx')})"
    codes = tuple(str(fields[name]) for name in ("code", "type", "status") if fields.get(name))
    lost = False
    if status == 200:
        inner = (int(c) if len(c) == 3 and c.isdecimal() else _STATUS_OF_CODE.get(c) for c in codes)
        status = next(filter(None, inner), 200)
        lost = not 400 <= status < 500
    return Fault(status, message, codes, str(fields.get("param") or ""), _wait(headers), lost)


def _wait(headers: Mapping[str, str]) -> float:
    seconds = 0.0
    with suppress(KeyError, ValueError):
        seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    with suppress(KeyError, ValueError):
        seconds = float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        seconds = float(headers["retry-after-ms"]) / 1000
    return max(seconds, 0.0) if math.isfinite(seconds) else 0.0
