"""A message that names its files, and the same message with their content, as a model gets it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from assay.core.attached import AttachedFile, bad_file
from assay.core.attachment import Attachment
from assay.core.errors import Unreadable
from assay.core.file_facts import text_of
from assay.core.model import Message
from assay.core.pdf import page_pictures, pdf_pages
from assay.core.pictures import pictures_in
from assay.core.recent import RecentValues

KEPT_BYTES = 32 * 2**20  # of files that are ready to send, so that a vote prepares each once


@dataclass(frozen=True, slots=True)
class FileMessage(Message):
    """A user's message with `files`, whose text belongs at the offset `files_at` of its content.

    It is what is hashed and stored. No model is sent one.
    """

    files: tuple[AttachedFile, ...] = ()
    files_at: int = 0


@dataclass(frozen=True)
class Sending:
    """How files go to one model. With `illustrations`, such pages also go as pictures."""

    pdfs_whole: bool
    illustrations: bool


@dataclass(frozen=True)
class _Page:
    """A page of a file, as its text, a picture, or both. A whole PDF counts as one."""

    text: str = ""
    attachment: Attachment | None = None

    @property
    def size(self) -> int:
        return len(self.text) + (len(self.attachment.data) if self.attachment else 0)


_ready = RecentValues[list[_Page]](KEPT_BYTES, lambda pages: sum(each.size for each in pages))


def files_in(messages: Sequence[Message]) -> list[AttachedFile]:
    return [file for each in messages if isinstance(each, FileMessage) for file in each.files]


def with_content(message: Message, sending: Sending) -> Message:
    """The message with its files' text in place, and their pictures attached. It may block."""
    if not isinstance(message, FileMessage):
        return message
    texts, attachments = list[str](), list[Attachment]()
    for file in message.files:
        pages = _ready_pages(file, sending)
        pictures = sum(not each.is_pdf for each in attachments)
        texts += _described(file, pages, pictures, alone=len(message.files) == 1)
        attachments += [each.attachment for each in pages if each.attachment]
    before, after = message.content[: message.files_at], message.content[message.files_at :]
    content = before + "\n\n".join([*texts, after])
    return Message("user", content, attachments=tuple(attachments))


def _ready_pages(file: AttachedFile, sending: Sending) -> list[_Page]:
    try:
        key = file.name, file.digest, file.facts.kind == "pdf" and sending
        return _ready.get(key, lambda: _pages(file, sending))
    except Unreadable as why:
        raise bad_file(file.name, why) from None


def _pages(file: AttachedFile, sending: Sending) -> list[_Page]:
    data, facts = file.read(), file.facts
    if facts.kind == "text":
        return [_Page((text_of(data) or "").strip("\n"))]
    if facts.kind == "image":
        return [_Page(attachment=each) for each in pictures_in(data, file.name)]
    pages = pdf_pages(data)
    if sending.pdfs_whole:
        sizes, length = tuple(it.size for it in pages), sum(len(it.text.encode()) for it in pages)
        return [_Page(attachment=Attachment(file.name, "application/pdf", data, sizes, length))]
    shown = [*facts.unread, *(facts.illustrated if sending.illustrations else ())]
    pictures = page_pictures(data, file.name, shown)
    return [_Page(each.text, pictures.get(number)) for number, each in enumerate(pages, 1)]


def _described(file: AttachedFile, pages: list[_Page], before: int, alone: bool) -> Iterator[str]:
    """What the prompt says of a file, after `before` pictures. A lone picture needs no words."""
    facts, first = file.facts, pages[0]
    if first.attachment and first.attachment.is_pdf:
        return
    if facts.kind == "image" and len(pages) == 1:
        if facts.animated:
            yield f"Picture {before + 1} is only the first frame of the animation {file.name}."
        elif not alone:
            yield f"Picture {before + 1} is the file {file.name}."
        return
    body = (
        first.text
        if facts.kind == "text"
        else "\n\n".join(_marked(facts.illustrated, pages, before))
    )
    yield f"The file {file.name}:\n{body}\n[End of {file.name}]"


def _marked(illustrated: Sequence[int], pages: list[_Page], pictures: int) -> Iterator[str]:
    for number, page in enumerate(pages, 1):
        if page.attachment:
            note = f" is picture {(pictures := pictures + 1)}"
        elif number in illustrated:
            note = ", without its pictures"
        else:
            note = "" if page.text else " is blank"
        yield f"[Page {number}{note}]\n{page.text}".rstrip()
