"""The limits on the size of a reply, which no model that works as it should comes near."""

from assay.core.errors import CutOff

MOST_CHARS = 4_000_000  # of its text and its tool calls: about a million tokens
# Of a response: one body, or one line of a stream. Log-probabilities make a reply far longer.
MOST_BYTES_AT_ONCE = 32 * 2**20
MOST_BYTES = 128 * 2**20


class ReplyTooLarge(CutOff):
    """A reply was given up at a limit on its size. The provider may bill for all of it."""

    def __init__(self, limit: str = f"{MOST_CHARS:,} characters") -> None:
        super().__init__(
            f"The reply is over the limit of {limit}, so it was not kept. The model may be "
            "repeating itself. Set max_tokens, or check that the server is a model's."
        )


class ReplyMeter:
    """Counts one response as it comes in. Each method raises `ReplyTooLarge` at a limit."""

    def __init__(self, has_logprobs: bool = False) -> None:
        self._most_at_once = MOST_BYTES if has_logprobs else MOST_BYTES_AT_ONCE
        self._bytes = self._line = self._chars = 0

    def expect(self, length: str | None, is_stream: bool) -> None:
        """`length` is the response's Content-Length."""
        if length and length.isdecimal():
            self._check(size := int(length[:20]), 0 if is_stream else size)

    def add_bytes(self, packet: bytes, is_stream: bool) -> None:
        self._bytes += len(packet)
        end = packet.rfind(b"\n") if is_stream else -1
        self._line = self._line + len(packet) if end < 0 else len(packet) - end
        self._check(self._bytes, self._line)

    def add_text(self, text: str) -> None:
        self._chars += len(text)
        if self._chars > MOST_CHARS:
            raise ReplyTooLarge

    def _check(self, in_all: int, at_once: int) -> None:
        for size, limit in ((at_once, self._most_at_once), (in_all, MOST_BYTES)):
            if size > limit:
                raise ReplyTooLarge(f"{limit >> 20} MB")
