"""Errors in OpenAI's shape."""

import json
from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from assay.core import errors
from assay.core.keys import masked
from assay.core.log import logger
from assay.server.service import NotOffered

_KNOWN: dict[type[Exception], tuple[int, str]] = {
    NotOffered: (404, "model_not_found"),
    errors.UsageError: (400, "invalid_request"),
    errors.BudgetExhausted: (400, "budget_exhausted"),
    errors.PromptTooLong: (400, "context_length_exceeded"),
    errors.RequestTimeout: (504, "upstream_timeout"),
    errors.ModelError: (502, "upstream_error"),
}


def as_json(data: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(data), status, headers, "application/json")


class HttpError(Exception):
    """An error as a caller is told it: an HTTP status and a body."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        self.status = status
        kind = "invalid_request_error" if status < 500 else "server_error"
        self.body = {
            "error": {"message": masked(message), "type": kind, "param": param, "code": code}
        }

    @classmethod
    def of(cls, error: Exception) -> "HttpError":
        if isinstance(error, HttpError):
            return error
        if isinstance(error, HTTPException):
            return cls(error.status_code, "unknown_route", f"{error.detail}. The API is under /v1.")
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            param = ".".join(map(str, first["loc"]))[:200] or None
            if first["type"] == "extra_forbidden":
                return cls(400, "unsupported_parameter", f"{param} is not supported.", param)
            return cls(400, "invalid_request", f"{param or 'The body'}: {first['msg']}.", param)
        for kind, (status, code) in _KNOWN.items():
            if isinstance(error, kind):
                return cls(status, code, str(error))
        logger.error("A request failed: %s", masked(f"{type(error).__name__}: {error}"))
        return cls(500, "internal_error", "The server failed. Its log has the cause.")

    def response(self) -> Response:
        """A run has made its own retries, and a client's would be paid for anew."""
        headers = {"retry-after": "1"} if self.status == 429 else {"x-should-retry": "false"}
        return as_json(self.body, self.status, headers)
