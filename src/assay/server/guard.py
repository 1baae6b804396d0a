"""Who may call: the key's holder if there is a key, and never a web page from elsewhere."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from assay.server.faults import Fault

OPEN = "/health"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self._app, self._key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        checked = scope["type"] == "http" and scope["path"] != OPEN
        fault = self._objection(Headers(scope=scope)) if checked else None
        await (fault.response() if fault else self._app)(scope, receive, send)

    def _objection(self, headers: Headers) -> Fault | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return Fault(
                403, "cross_origin", "A web page from another origin cannot use this server."
            )
        if self._key:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            right = hmac.compare_digest(given.strip().encode("latin-1"), self._key.encode())
            if scheme.lower() != "bearer" or not right:
                return Fault(401, "invalid_api_key", "Send ASSAY_SERVER_KEY as the bearer key.")
        elif not is_loopback(_name_in(host)):  # a page's own name can be made to point here
            return Fault(
                403, "unknown_host", "With no ASSAY_SERVER_KEY, call this server localhost."
            )
        return None


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
