"""What every model behind a server shares: its name, price, limits and errors."""

import json
import re
import time
from dataclasses import asdict, replace
from urllib.parse import urlsplit

from assay.core.attachment import Attachment
from assay.core.errors import ModelError, ProviderError, TransientError
from assay.core.keys import masked
from assay.core.model import Model, Request, require_user_attachments
from assay.core.stream import ReplyStream
from assay.core.usage import BYTES_PER_TOKEN
from assay.providers.attachment_limits import limits_of, within_limits
from assay.providers.endpoint import Connection, host_of
from assay.providers.faults import ServerFault
from assay.providers.picture_tokens import attachment_bound
from assay.providers.prices import catalogue_price
from assay.providers.sight import Modalities, Sight

CONNECT_SECONDS = 10
# A server that has never answered is more likely misaddressed than busy.
FIRST_CONNECTION_SECONDS = 2
# A reply that is capped at this comes so soon that streaming it would only cost time.
SHORT_REPLY_TOKENS = 256
_PICTURE_AS_BYTES = 1000 * BYTES_PER_TOKEN  # the text that costs about what a picture or page does
# Servers quote a request that they cannot read, pictures and all.
_BASE64 = re.compile(r"(?<=base64,)[\w+/=\\.]+|[A-Za-z0-9+/=\\_-]{120,}")


class RemoteModel(Model):
    """A model behind a server.

    `seller` is the provider in the price catalogue that a proxy for it is taken to charge as.
    """

    def __init__(self, connection: Connection, url: str, seller: str | None) -> None:
        self.name = connection.name
        self.timeout = connection.timeout
        self.pricing = connection.pricing or catalogue_price(
            connection.model, url, seller if connection.built_in else None
        )
        self._throttle = connection.throttle
        self._connection = connection
        self._host = host_of(url)
        self._origin = f"{self._host}{urlsplit(url).path.rstrip('/')} {connection.model}"
        self._secrets = (connection.key, urlsplit(url).password)
        variable = connection.key_variable
        self._key_hint = f"Check {variable}." if variable else "Give the endpoint a key_variable."
        self._answered = False
        self._failing_since: float | None = None
        self._sight = Sight(connection, self._host, self._ask_modalities)

    async def _sees_images(self) -> bool:
        """If the server cannot be asked now, it is asked again before a picture is sent."""
        try:
            return (await self._sight.modalities()).images is not False
        except ModelError:
            return self._connection.sees_images is not False

    async def _reads_pdfs(self) -> bool:
        try:
            return (await self._sight.modalities()).pdfs
        except ModelError:
            return bool(self._connection.reads_pdfs)

    async def _ask_modalities(self) -> Modalities:
        """What the server says that the model takes, if it has a way to say so."""
        return Modalities()

    def _attachment_bound(self, attachment: Attachment) -> int:
        return attachment_bound(attachment, self._connection.model, self._connection.api == "azure")

    async def _sendable(self, request: Request) -> Request:
        """The request with its attachments as the provider takes them. Raises if it does not."""
        if not request.attachments:
            return request
        require_user_attachments(request)
        await self._sight.require(request)
        limits = limits_of(self._connection.api, self._connection.model)
        return await within_limits(request, limits, self.name)

    def _error(self, fault: ServerFault) -> ModelError:
        message = _BASE64.sub("...", masked(fault.message, *self._secrets))
        message = message[:500].encode(errors="replace").decode()
        return replace(fault, message=message).as_error(self.name, self._key_hint)

    def _broken(self) -> ModelError:
        return TransientError(f"The connection to {self._host} broke mid-request.", lost=True)

    def _unreachable(self, cause: BaseException) -> ModelError:
        message = f"Cannot connect to {self._host} for {self.name} ({type(cause).__name__})."
        self._failing_since = self._failing_since or time.monotonic()
        if not self._answered and time.monotonic() > self._failing_since + FIRST_CONNECTION_SECONDS:
            return ProviderError(f"{message} Check the base URL, and that the server is running.")
        return TransientError(message, unreachable=True)

    def _worth_caching(self, size: int) -> bool:
        least = self._connection.cache_from
        return least is not None and size > 0 and size >= least * BYTES_PER_TOKEN


def worth_streaming(request: Request, stream: ReplyStream) -> bool:
    return stream.watched or not request.max_tokens or request.max_tokens > SHORT_REPLY_TOKENS


def prefix_size(request: Request) -> int:
    """The bytes that other requests can share with this one: its instructions and tools."""
    system = sum(len(each.content.encode()) for each in request.messages if each.role == "system")
    return system + sum(len(json.dumps(asdict(spec))) for spec in request.tools)


def loop_size(request: Request) -> int:
    """The bytes that the next turn will send again, if this may be a turn of a tool loop."""
    if not request.tools:
        return 0
    others = (each.content for each in request.messages if each.role != "system")
    pictures = sum(len(each.sizes) for each in request.attachments)
    return (
        prefix_size(request) + sum(len(t.encode()) for t in others) + pictures * _PICTURE_AS_BYTES
    )
