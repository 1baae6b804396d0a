"""Cut a response's body into JSON documents, whether it is events, lines of JSON or one value."""

import codecs
import json
from collections.abc import AsyncGenerator, Iterator
from typing import Any

import aiohttp

from assay.core.reply_size import ReplyMeter, ReplyTooLarge
from assay.core.stream import ReplyStream
from assay.providers.faults import ServerFault, first

DONE: dict[str, Any] = {}  # stands for `data: [DONE]`, by identity


class Lines:
    """Splits bytes into lines, wherever the packets were cut."""

    def __init__(self) -> None:
        self._held: list[bytes] = []

    def feed(self, packet: bytes) -> list[bytes]:
        """The lines that are complete, with their endings. An empty packet ends the last."""
        self._held.append(packet)
        if packet and b"\n" not in packet and b"\r" not in packet:
            return []
        lines = b"".join(self._held).splitlines(keepends=True)
        self._held = [lines.pop()] if packet and not packet.endswith(b"\n") else []
        return lines


class Documents:
    """Goes by each line and not by the content type, which servers and proxies get wrong."""

    def __init__(self) -> None:
        self.are_events = False
        self._lines = Lines()
        self._event: list[bytes] = []  # data that takes several lines
        self._plain: list[bytes] = []  # a body that does

    def feed(self, packet: bytes) -> Iterator[dict[str, Any]]:
        """An empty packet is the end of the body. Raises `ServerFault`."""
        for line in self._lines.feed(packet):
            line = line.removeprefix(codecs.BOM_UTF8)
            if self._plain:
                self._plain.append(line)
            elif line.startswith(b"data:"):
                self.are_events = True
                yield from self._start(line[5:], self._event)
            elif not line.strip():
                yield from self._end(self._event)
            elif not line.startswith((b":", b"event:", b"id:", b"retry:")):
                yield from self._start(line, self._plain)
        if not packet:
            yield from self._end(self._plain or self._event)

    def _start(self, line: bytes, held: list[bytes]) -> Iterator[dict[str, Any]]:
        if line.strip() == b"[DONE]":
            yield from self._end(held)
            yield DONE
        elif not held and (document := parsed(line)) is not None:
            yield document
        elif line.strip():
            held.append(line)

    def _end(self, held: list[bytes]) -> Iterator[dict[str, Any]]:
        if content := b"".join(held):
            held.clear()
            if (document := parsed(content)) is None:
                raise ServerFault(200, f"the body is not JSON: {_shown(content)}", lost=True)
            yield document


async def packets(
    response: aiohttp.ClientResponse, stream: ReplyStream, meter: ReplyMeter, is_stream: bool
) -> AsyncGenerator[bytes, None]:
    """The body as it comes, and then an empty packet. Raises `ReplyTooLarge`."""
    meter.expect(response.headers.get("Content-Length"), is_stream)
    while packet := await response.content.readany():
        meter.add_bytes(packet, is_stream)
        stream.alive()
        yield packet
    yield b""


async def whole(response: aiohttp.ClientResponse) -> dict[str, Any]:
    """A body that is one JSON object. Any other is given as an error."""
    try:
        content = b"".join(
            [it async for it in packets(response, ReplyStream(), ReplyMeter(), False)]
        )
    except ReplyTooLarge:
        return {"error": "the response is too large to read"}
    document = parsed(content)
    return {"error": _shown(content)} if document is None else document


def parsed(content: bytes) -> dict[str, Any] | None:
    try:
        return first(json.loads(content))
    except (ValueError, RecursionError):
        return None


def _shown(content: bytes) -> str:
    return content[:2000].decode(errors="replace")
