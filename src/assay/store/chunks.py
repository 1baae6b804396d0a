"""A long text as chunks, which other texts that hold the same passage have too. A stored format.

Where a chunk ends depends only on the bytes just before that place. So a passage is cut in the same
way wherever it stands, apart from its first and last chunks.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping

from assay.core.errors import StoreError

SHORTEST_TEXT = 4096  # below this, the lookups would cost more than they save
MARK = "@1"  # with which no JSON starts, and the format's version; a list of digests follows

_SHORTEST, _LONGEST = 1024, 8192
# Each byte stands for one arbitrary bit. A chunk ends after these ten, one place in about 1,024.
_BITS = bytes(hashlib.sha256(bytes([byte])).digest()[0] & 1 for byte in range(256))
_END = bytes([1, 1, 0, 1, 0, 0, 1, 0, 0, 0])


def cut(text: str) -> tuple[str, dict[str, bytes]]:
    """The reference that stands for a text, and its chunks by their digests."""
    chunks = [(_digest(each), each) for each in _chunks(text.encode())]
    digests = json.dumps([digest for digest, _ in chunks], separators=(",", ":"))
    return MARK + digests, dict(chunks)


def compressed(chunk: bytes) -> bytes:
    return zlib.compress(chunk)


def joined(reference: str, stored: Mapping[str, bytes]) -> str:
    """The text of a reference, from its `compressed` chunks."""
    try:
        digests = json.loads(reference.removeprefix(MARK))
        chunks = {digest: zlib.decompress(data) for digest, data in stored.items()}
        return b"".join(chunks[digest] for digest in digests).decode()
    except (KeyError, ValueError, zlib.error):
        raise StoreError(
            "A part of a long text is missing from the store, or is damaged. Delete the run that "
            "it belongs to, or restore the store from a backup."
        ) from None


def _chunks(data: bytes) -> Iterator[bytes]:
    bits, start = data.translate(_BITS), 0
    while start < len(data):
        found = bits.find(_END, start + _SHORTEST, start + _LONGEST)
        end = start + _LONGEST if found < 0 else found + len(_END)
        yield data[start:end]
        start = end


def _digest(chunk: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(chunk).digest()).decode()[:22]
