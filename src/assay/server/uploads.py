"""Pictures and files inside a request. The server fetches no URL, and reads no path."""

import base64
import mimetypes
import re
from urllib.parse import unquote_to_bytes

from assay.core.attached import AttachedFile, attached_bytes
from assay.core.errors import UsageError

_DATA_URL = re.compile(r"data:([^,;]{0,200})([^,]{0,200}),", re.IGNORECASE)
_CONTENT = re.compile(rb'(?:;base64,|"file_data"\s*:\s*"(?!data:))[\w+/=\\-]*')


def uploaded(given: str, name: str | None, bare: bool) -> AttachedFile:
    """The file in a `data:` URL. If it may be `bare`, then plain base64 will do too."""
    head = _DATA_URL.match(given)
    if not head and (not bare or ":" in given):
        raise UsageError("Assay fetches no URL. Send the content itself, as a data: URL.")
    media, body = (head[1].lower(), given[head.end() :]) if head else ("", given)
    stem = "picture" if media.startswith("image/") else "file"
    name = re.split(r"[/\\]", name or "")[-1] or stem + (mimetypes.guess_extension(media) or "")
    try:
        data = unquote_to_bytes(body)
        if not head or head[2].lower().endswith(";base64"):
            data = base64.b64decode(b"".join(data.split()), validate=True)
    except ValueError:
        raise UsageError(f"The content of {name!r:.80} is not valid base64.") from None
    return attached_bytes(name, data)


def bytes_beside_files(body: bytes | bytearray) -> int:
    return len(body) - sum(each.end() - each.start() for each in _CONTENT.finditer(body))
