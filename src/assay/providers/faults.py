"""What a server's error means. It goes by status and structured fields, never by digits in text."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from assay.core import errors

_STATUS_OF_CODE = {
    "invalid_api_key": 401,
    "authentication_error": 401,
    "model_not_found": 404,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}
_NO_CREDIT = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "project_spend_limit_exceeded",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "billing_hard_limit_reached",
    "Arrearage",
}
_FILTERED = {"content_filter", "content_policy_violation", "data_inspection_failed"}
# For these two faults, most servers give no code.
_TOO_LONG = re.compile(
    r"maximum (context|prompt|model) length|context length is only|prompt (is )?too long"
    r"|(exceeds?|(longer|greater) than) (the )?(model's |available )?context (length|size|window)"
    r"|reduce the length of the (messages|input|prompt)|exceeds the maximum allowed (input )?length"
    r"|range of input length|request too large for|input token count .{0,16}exceeds the maximum",
    re.IGNORECASE,
)
# How servers say that a model is text-only, as opposed to that one picture is bad.
_CANNOT_SEE = re.compile(
    r"(image( input| content)?s?|vision|multi-?modal( input)?) (is|are) not supported"
    r"|(not|n't|no endpoints found that) support (the )?(image(s|_url| input| content| field|\W*$)"
    r"|vision|multi-?modal)|image_url is only supported|not a multi-?modal model|at most 0 image"
    r"|data required for image input|image input modality is not enabled"
    r"|unknown variant .image_url",
    re.IGNORECASE,
)
CHOOSE_SIGHTED = "Choose a model that can."
_CAP_REACHED = "max_tokens or model output limit was reached"


@dataclass
class ServerFault(Exception):
    """An error from the server. `lost` means that it came in place of a billable reply."""

    status: int
    message: str
    codes: tuple[str, ...] = ()
    param: str = ""
    retry_after: float = 0.0
    lost: bool = False

    @property
    def too_long(self) -> bool:
        """Whether the prompt, perhaps with the cap on its reply, is over the context."""
        coded = {"context_length_exceeded", "exceed_context_size_error"} & set(self.codes)
        refused = self.status in (200, 400, 413, 422, 429, 500)
        return bool(coded or (refused and _TOO_LONG.search(self.message)))

    @property
    def cannot_see(self) -> bool:
        """Whether the model takes no pictures. llama.cpp says so with a 500, OpenRouter a 404."""
        return bool(_CANNOT_SEE.search(self.message))

    def as_error(self, model: str, key_hint: str) -> errors.ModelError:
        said = f"(HTTP {self.status}): {self.message.rstrip('.')}."
        if self.cannot_see:
            return errors.ProviderError(f"{model} cannot see pictures {said} {CHOOSE_SIGHTED}")
        if self.status == 402 or _NO_CREDIT & set(self.codes):
            return errors.ProviderError(f"The account for {model} has no credit left {said}")
        if any("PerDay" in code for code in self.codes):
            return errors.ProviderError(f"The daily quota for {model} is used up {said}")
        if _FILTERED & set(self.codes):
            return errors.Refused(f"The content filter of {model} refused the request {said}")
        if self.status in (401, 403) or "API_KEY_INVALID" in self.codes:
            return errors.ProviderError(f"{model} denied access {said} {key_hint}")
        if 300 <= self.status < 400:
            return errors.ProviderError(
                f"The server of {model} redirects elsewhere (HTTP {self.status}), and prompts go "
                "only where you send them. Set the base URL to the final address."
            )
        if self.status in (404, 405) or "model_not_found" in self.codes:
            return errors.ProviderError(
                f"{model} was not found {said} Check its name, and the base URL if you set one."
            )
        if self.too_long:
            return errors.PromptTooLong(f"The prompt is too long for {model} {said}")
        if _CAP_REACHED in self.message:
            return errors.CutOff(f"The reply of {model} was cut off at its cap {said}")
        if self.status in (200, 408, 409, 429) or self.status >= 500:
            return errors.TransientError(
                f"{model} failed {said}",
                # A gateway that gave up waiting says nothing about the work behind it.
                lost=self.lost or self.status in (504, 524),
                retry_after=self.retry_after,
                busy=self.status in (429, 529),
            )
        return errors.RequestError(f"{model} rejected the request {said}")


def first(value: Any) -> dict[str, Any]:
    """An object, or the first of a list of them, or else an empty one."""
    if isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def read_fault(status: int, headers: Mapping[str, str], body: Any) -> ServerFault:
    """`body` is the response's, or the error inside it."""
    error = first(body).get("error") or body
    fields = first(error)
    said = fields.get("message") or fields.get("detail") or (None if fields else error)
    message = " ".join(str(said or "the response holds no reply").split())
    if "n_prompt_tokens" in fields:
        message += f" ({fields['n_prompt_tokens']} tokens; the context holds {fields.get('n_ctx')})"
    codes = [str(fields[name]) for name in ("code", "type", "status") if fields.get(name)]
    wait = _wait(headers)
    for detail in objects(fields.get("details")):  # Google's
        codes += [str(each.get("quotaId")) for each in objects(detail.get("violations"))]
        codes += [str(detail["reason"])] if "reason" in detail else []
        with suppress(KeyError, ValueError):
            wait = max(wait, float(str(detail["retryDelay"]).removesuffix("s")))
    lost = False
    if status == 200:
        inner = (int(c) if len(c) == 3 and c.isdecimal() else _STATUS_OF_CODE.get(c) for c in codes)
        status = next(filter(None, inner), 200)
        lost = not 400 <= status < 500
    wait = max(wait, 0.0) if math.isfinite(wait) else 0.0
    fault = ServerFault(status, message, tuple(codes), str(fields.get("param") or ""), wait, lost)
    _add_cause(fault, first(fields.get("metadata")))
    return fault


def _add_cause(fault: ServerFault, metadata: dict[str, Any]) -> None:
    """OpenRouter says apart why it flagged an input, and what the provider behind it said."""
    if flagged := metadata.get("reasons") or metadata.get("patterns"):
        fault.codes += ("content_filter",)
        fault.message += (
            f" ({', '.join(map(str, flagged)) if isinstance(flagged, list) else flagged})"
        )
    if raw := metadata.get("raw"):
        with suppress(TypeError, ValueError, RecursionError):
            raw = json.loads(raw)
        cause = read_fault(fault.status, {}, raw)
        fault.message += f" ({metadata.get('provider_name') or 'upstream'}: {cause.message})"
        if fault.status == 400:  # other codes are about OpenRouter's account there, not the user's
            fault.codes, fault.param = fault.codes + cause.codes, fault.param or cause.param


def _wait(headers: Mapping[str, str]) -> float:
    seconds = 0.0
    with suppress(KeyError, ValueError):
        seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    with suppress(KeyError, ValueError):
        seconds = float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        seconds = float(headers["retry-after-ms"]) / 1000
    return seconds
