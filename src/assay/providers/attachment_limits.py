"""What each provider takes of pictures and PDFs. Pictures are shrunk to fit, and the rest refused.

Where a limit differs between a provider's models, this has the highest.
"""

import asyncio
import functools
import io
import math
import re
from dataclasses import dataclass, replace

from assay.core.attachment import Attachment
from assay.core.errors import PromptTooLong
from assay.core.model import Request

_MB = 1_000_000
_BASE64 = 3 / 4  # the bytes that fit in one character
# Small print would not survive being squeezed further, only to fit more into a request.
_LEAST_SHARE_BYTES, _LEAST_SIDE = 200_000, 1000


@dataclass(frozen=True)
class AttachmentLimits:
    """The most that one request may hold. Bytes are those of the files, before base64.

    A picture over a limit is shrunk to `shrunk_side`, about the most that the model looks at.
    `crowded_side` replaces `side` in a request with more than 20 pictures.
    """

    pictures: float = math.inf
    picture_bytes: float = math.inf
    side: float = math.inf
    crowded_side: float = math.inf
    shrunk_side: int = 2048
    pages: float = math.inf
    pdf_bytes: float = math.inf
    total_bytes: float = math.inf


# A square of 5,500 pixels is just under OpenAI's 30,000 patches.
_OPENAI = AttachmentLimits(1500, 20 * _MB * _BASE64, 5500, shrunk_side=5500, pdf_bytes=50 * _MB)
_CLAUDE = AttachmentLimits(
    600, 5 * _MB * _BASE64, 8000, 2000, 2576, pages=600, total_bytes=32 * _MB * _BASE64
)
_GEMINI = AttachmentLimits(
    3600, 7 * _MB, shrunk_side=3072, pages=1000, pdf_bytes=50 * _MB, total_bytes=100 * _MB * _BASE64
)
_BEDROCK = AttachmentLimits(20, 3.75 * _MB, 8000, shrunk_side=2576, total_bytes=20 * _MB * _BASE64)
_BY_NAME = ((r"claude", _CLAUDE), (r"gemini", _GEMINI), (r"gpt-\d|\bo\d\b", _OPENAI))


def limits_of(api: str, model: str) -> AttachmentLimits:
    if api in ("bedrock", "azure"):
        return _BEDROCK if api == "bedrock" else _OPENAI
    found = (limits for pattern, limits in _BY_NAME if re.search(pattern, model.lower()))
    return next(found, AttachmentLimits())


async def within_limits(request: Request, limits: AttachmentLimits, model: str) -> Request:
    """The request, with its pictures shrunk if they must be. Raises `PromptTooLong`."""
    pdfs = [each for each in request.attachments if each.is_pdf]
    pictures = [each for each in request.attachments if not each.is_pdf]
    _require(model, len(pictures), limits.pictures, "pictures")
    _require(model, sum(len(each.sizes) for each in pdfs), limits.pages, "pages of PDF")
    _require(model, _bytes(pdfs), limits.pdf_bytes, "bytes of PDF")
    room = limits.total_bytes - sum(len(each.content.encode()) for each in request.messages)
    most_bytes = limits.picture_bytes
    if pictures and _bytes(pdfs + pictures) > room:
        share = (room - _bytes(pdfs)) / len(pictures)
        most_bytes = min(most_bytes, max(share, _LEAST_SHARE_BYTES))
    side = min(limits.side, limits.crowded_side) if len(pictures) > 20 else limits.side
    smaller = {
        each: await asyncio.to_thread(_shrunk, each, int(min(side, limits.shrunk_side)), most_bytes)
        for each in pictures
        if len(each.data) > most_bytes or max(each.sizes[0]) > side
    }
    messages = tuple(
        replace(message, attachments=tuple(smaller.get(it, it) for it in message.attachments))
        for message in request.messages
    )
    request = replace(request, messages=messages)
    _require(model, _bytes(list(request.attachments)), room, "bytes of pictures and PDFs")
    return request


def _bytes(attachments: list[Attachment]) -> int:
    return sum(len(each.data) for each in attachments)


def _require(model: str, amount: int, most: float, unit: str) -> None:
    if amount > most:
        raise PromptTooLong(
            f"The request has {amount:,} {unit}, and {model} takes {max(most, 0):,.0f}. "
            "Send fewer at a time."
        )


@functools.lru_cache(maxsize=32)  # every sample of a vote has the same pictures
def _shrunk(picture: Attachment, side: int, most_bytes: float) -> Attachment:
    """A PNG stays one if that fits, since JPEG blurs small print."""
    image, kinds = picture.decoded(), ["PNG"] * (picture.media_type == "image/png") + ["JPEG"]
    while True:
        image.thumbnail((side, side))
        for kind in kinds:
            image.save(file := io.BytesIO(), kind, quality=90)
            if len(data := file.getvalue()) <= most_bytes:
                if kind == "JPEG":
                    picture = replace(picture, media_type="image/jpeg")
                return replace(picture, data=data, sizes=(image.size,))
        if max(image.size) <= _LEAST_SIDE:
            raise PromptTooLong(
                f"{picture.name} would be hard to read in the {most_bytes:,.0f} bytes that the "
                "request has room for. Send fewer pictures at a time."
            )
        side, kinds = max(max(image.size) * 4 // 5, _LEAST_SIDE), ["JPEG"]
