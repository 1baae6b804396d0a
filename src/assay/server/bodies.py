"""Read a request's JSON body, within limits of size and time."""

import asyncio
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from assay.server.faults import HttpError
from assay.server.fields import ApiRequest, Strict
from assay.server.uploads import bytes_beside_files

S = TypeVar("S", bound=Strict)

MAX_BODY_BYTES = 2**20
MAX_BYTES_WITH_FILES = 32 * 2**20
BODY_SECONDS = 30


async def read_body(request: Request, shape: type[S]) -> S:
    """A form cannot send JSON, and a script elsewhere cannot without the browser's asking."""
    if (
        request.headers.get("content-type", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        raise HttpError(415, "not_json", "Send the header Content-Type: application/json.")
    most = MAX_BYTES_WITH_FILES if issubclass(shape, ApiRequest) else MAX_BODY_BYTES
    more = f", or {most:,} with pictures and files in base64" * (most > MAX_BODY_BYTES)
    why = f"A body has at most {MAX_BODY_BYTES:,} bytes{more}."
    too_large = HttpError(413, "body_too_large", why)
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for part in request.stream():
                body += part
                if len(body) > most:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HttpError(
            408, "body_incomplete", f"The body did not come in {BODY_SECONDS} s."
        ) from None
    if len(body) > MAX_BODY_BYTES and bytes_beside_files(body) > MAX_BODY_BYTES:
        raise too_large
    return shape.model_validate_json(body)
