"""Links that change one part of a page's address, and keep the rest."""

from urllib.parse import urlencode

from starlette.requests import Request


class Address:
    """The address of the page that was asked for."""

    def __init__(self, request: Request) -> None:
        self._query = dict(request.query_params)

    def with_(self, changes: dict[str, object]) -> str:
        """A relative link. A value of None or "" is left out."""
        query = {name: it for name, it in (self._query | changes).items() if it not in (None, "")}
        return f"?{urlencode(query)}"

    def without(self, *names: str) -> list[tuple[str, str]]:
        """The other parts, for a form that sets these."""
        return [(name, value) for name, value in self._query.items() if name not in names]
