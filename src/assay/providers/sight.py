"""Whether a model at a server sees pictures and reads PDFs, so that none is dropped in silence."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from assay.core.describe import count
from assay.core.errors import ProviderError, TransientError
from assay.core.log import logger
from assay.core.model import TEMPLATE_TOKENS, Reply, Request
from assay.providers.endpoint import Connection
from assay.providers.faults import CHOOSE_SIGHTED

_TEXT_ONLY = re.compile(
    r"gpt-3|gpt-4(-0|-32k|-1106-preview|-turbo-preview|$)|gpt-oss|gpt-4o(-mini)?-audio"
    r"|\bo1-(mini|preview)|\bo3-mini|claude-(v?2|instant)|\banthropic\.claude-3-5-haiku"
    r"|deepseek[-.](chat|reasoner|r1|v3)|nova-micro|titan-text|llama-?3-(1-|3-)?\d+b"
)
_OPENAI = re.compile(r"(\w+/|ft:)?((chat)?gpt-[4-9]|o\d\b)")
_CLAUDE = re.compile(r"([\w.-]+[./])?claude-")
_GEMINI = re.compile(r"(.*/)?gemini-")
# At these, a picture that the model cannot see is an error.
_REFUSING_APIS, _REFUSING_HOSTS = ("bedrock", "google"), ("api.openai.com", "api.anthropic.com")
_FEWEST_PICTURE_TOKENS = 64  # that open models spend on a picture of ordinary size
_SMALL_PICTURE_PIXELS = 256 * 256
# English takes about four bytes a token.
_MOST_BYTES_PER_TOKEN, _FEW_BYTES_PER_TOKEN = 8, 3
_OVERRULE = "If it does see them, set sees_images = true for its endpoint."


@dataclass(frozen=True)
class Modalities:
    """What a model takes besides text. `images` is None if that is not known."""

    images: bool | None = None
    pdfs: bool = False


AskServer = Callable[[], Awaitable[Modalities]]


class Sight:
    """What one model can be sent. Its endpoint's settings decide, then its server, then its name.

    Any model can be served under any name, so unless the settings or the server have vouched for
    it, a reply's count of tokens must show the pictures.
    """

    def __init__(self, connection: Connection, host: str, ask_server: AskServer) -> None:
        self._connection, self._host, self._ask_server = connection, host, ask_server
        self._known: Modalities | None = None
        self._asking = asyncio.Lock()
        self._refuses = connection.api in _REFUSING_APIS or host in _REFUSING_HOSTS
        self._vouched = self._refuses or connection.sees_images is not None
        self._dropped, self._warned = "", False

    async def modalities(self) -> Modalities:
        """Raises `TransientError` or `ProviderError` if the server cannot be asked just now."""
        async with self._asking:
            self._known = self._known or await self._find_out()
        return self._known

    async def require(self, request: Request) -> None:
        """Raises `ProviderError` unless the request's attachments can all be sent."""
        name, known = self._connection.name, await self.modalities()
        for each in request.attachments:
            if each.is_pdf and not known.pdfs:
                raise ProviderError(
                    f"{name} cannot be sent {each.name} as a PDF. Send its text or its pages."
                )
            if not each.is_pdf and known.images is False:
                raise ProviderError(
                    self._dropped
                    or f"{name} cannot see pictures, such as {each.name}. {CHOOSE_SIGHTED}"
                )

    def check_reply(self, request: Request, reply: Reply) -> None:
        """Raises if the server has counted too few tokens to have read the pictures.

        The error is a lost try, so that the reply is charged. The next try is refused unsent.
        """
        known, name = self._known, self._connection.name
        if known is None or self._vouched:
            return
        sizes = [each.sizes[0] for each in request.attachments if not each.is_pdf]
        if not sizes:
            return
        least = _FEWEST_PICTURE_TOKENS * sum(w * h >= _SMALL_PICTURE_PIXELS for w, h in sizes)
        words = [word.encode() for each in request.messages for word in each.content.split()]
        size = sum(map(len, words))
        if reply.tokens and least and reply.tokens.input < least + size // _MOST_BYTES_PER_TOKEN:
            self._known = Modalities(False, known.pdfs)
            self._dropped = (
                f"{name} cannot see pictures: it read only {reply.tokens.input} tokens of a "
                f"request with {count(len(sizes), 'picture')}. {CHOOSE_SIGHTED} {_OVERRULE}"
            )
        if self._dropped:
            raise TransientError(self._dropped, lost=True)
        as_text = (size + len(words)) // _FEW_BYTES_PER_TOKEN + TEMPLATE_TOKENS
        is_shown = reply.tokens and reply.tokens.input > as_text
        if not (is_shown or known.images or self._warned):
            self._warned = True
            logger.warning(
                "%s may be ignoring pictures: its count of tokens does not show them. %s",
                name,
                _OVERRULE,
            )

    async def _find_out(self) -> Modalities:
        images, pdfs = self._connection.sees_images, self._connection.reads_pdfs
        api, found = self._connection.api, self._by_name()
        # A name at Ollama is whatever the user chose, and OpenRouter also tells of PDFs.
        ask = images is None and (not found.images or api == "ollama")
        if ask or (api == "openrouter" and pdfs is None):
            told = await self._ask_server()
            if told.images is not None:
                found, self._vouched = told, True
        images = found.images if images is None else images
        return Modalities(images, found.pdfs and images is not False if pdfs is None else pdfs)

    def _by_name(self) -> Modalities:
        """A proxy may leave a PDF out, so in OpenAI's formats only OpenAI itself is sent one."""
        api, model = self._connection.api, self._connection.model.lower()
        if _TEXT_ONLY.search(model):
            return Modalities(False)
        if api == "ollama" or "deepseek" in self._host:  # which answers to Claude's names
            return Modalities()
        if _OPENAI.match(model):
            return Modalities(True, self._host == "api.openai.com" and "gpt-4-" not in model)
        if _CLAUDE.match(model):  # Bedrock reads only a PDF's text, unless it is to cite it
            return Modalities(True, api == "anthropic")
        if _GEMINI.match(model):
            return Modalities(True, api == "google")
        return Modalities(self._refuses or None)
