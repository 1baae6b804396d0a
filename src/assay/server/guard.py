"""Who may call: the key's holder if there is a key, and never a web page from elsewhere."""

import base64
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from assay.server.faults import HttpError

OPEN = "/health"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """Middleware that refuses a wrong key, a foreign origin or an unknown host."""

    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self._app, self._key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        checked = scope["type"] == "http" and scope["path"] != OPEN
        fault = self._objection(Headers(scope=scope)) if checked else None
        if fault is None:
            return await self._app(scope, receive, send)
        response = fault.response()
        if fault.status == 401:  # a browser asks for a password, and cannot send a bearer key
            is_api = scope["path"].startswith("/v1/")
            response.headers["www-authenticate"] = "Bearer" if is_api else 'Basic realm="Assay"'
        return await response(scope, receive, send)

    def _objection(self, headers: Headers) -> HttpError | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        foreign = origin is not None and origin.partition("://")[2].lower() != host.lower()
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            headers.get("sec-fetch-dest") != "document"
        )
        if foreign or embedded:
            return HttpError(
                403, "cross_origin", "A web page from another origin cannot use this server."
            )
        if self._key:
            given = _key_in(headers.get("authorization", ""))
            if not hmac.compare_digest(given, self._key.encode()):
                how = "as the bearer key, or in a browser as the password"
                return HttpError(401, "invalid_api_key", f"Send ASSAY_SERVER_KEY {how}.")
        elif not is_loopback(_name_in(host)):  # a page's own name can be made to point here
            return HttpError(
                403, "unknown_host", "With no ASSAY_SERVER_KEY, call this server localhost."
            )
        return None


def _key_in(authorization: str) -> bytes:
    scheme, _, given = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return given.strip().encode("latin-1")
    try:
        return base64.b64decode(given).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
