"""What the viewer's pages share: templates in which every value is escaped, and their errors."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from assay.core import describe
from assay.core.errors import AssayError, UsageError
from assay.server.service import SolveService
from assay.store.database import Database, open_database

LARGEST = 2**31 - 1  # of a step's or a row's number

_OURS_ONLY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"


def reading(
    service: SolveService, make: Callable[[Request, Database], Response]
) -> Callable[[Request], Response]:
    """An endpoint that makes a page from the store."""

    def endpoint(request: Request) -> Response:
        try:
            with open_database(service.settings.store) as database:
                return make(request, database)
        except AssayError as error:
            return failure(error)

    return endpoint


def page(name: str, **values: Any) -> Response:
    return html(_TEMPLATES.get_template(name).render(values), _OURS_ONLY)


def failure(error: AssayError) -> Response:
    response = page("failure.html", message=str(error))
    response.status_code = 404 if isinstance(error, UsageError) else 503
    return response


def html(text: str, allowed: str) -> Response:
    """`allowed` is its content security policy."""
    headers = {"content-security-policy": allowed, "cache-control": "no-store"}
    return HTMLResponse(describe.printable(text), headers=headers)


def number_in(request: Request, name: str, most: float = LARGEST) -> float | None:
    try:
        if (text := request.query_params.get(name)) is None or 0 <= float(text) <= most:
            return None if text is None else float(text)
    except ValueError:
        pass
    raise UsageError(f"In the address, {name} should be a number from 0 to {most:,.0f}.")


def _when(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}"


def _json(data: Any) -> str:
    return data if isinstance(data, str) else json.dumps(data, indent=2, ensure_ascii=False)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _seconds(value: float) -> str:
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:,.1f} s"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.globals |= {"describe": describe}
_TEMPLATES.filters |= {"when": _when, "json": _json, "seconds": _seconds}
_TEMPLATES.filters |= {"number": "{:,}".format, "percent": _percent}
