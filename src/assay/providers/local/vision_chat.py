"""A vision model's processor: from a request with pictures to tokens and pixels."""

import functools
import threading
from typing import Any

from assay.core.attachment import Attachment
from assay.core.errors import PromptTooLong, RequestError
from assay.core.model import Request
from assay.providers.local.chat import ChatFormat
from assay.providers.local.pending import EncodedPrompt
from assay.providers.local.tool_text import PICTURES

_PLACEHOLDERS = ("image_token", "boi_token", "video_token", "audio_token")
_FEW_PICTURES = 4
_PROMPTS_KEPT = 64


class VisionChat(ChatFormat):
    """How a vision model's conversations are written. Its templates want content as parts."""

    def __init__(self, name: str, processor: Any, context: int, image_token: int | None) -> None:
        self._processor, self._context, self._image_token = processor, context, image_token
        self._keeps_system = True
        placeholders = (getattr(processor, each, None) for each in _PLACEHOLDERS)
        super().__init__(name, processor.tokenizer, [str(each) for each in placeholders if each])
        self._keeps_system = self._probe_system()
        if self._of_pictures(0) == self._of_pictures(1):
            raise ValueError("its chat template has no place for a picture")
        # A request is encoded several times, and the samples of a vote arrive together.
        self._lock = threading.Lock()
        self._encoded = functools.lru_cache(_PROMPTS_KEPT)(self._without_pixels)

    def pixels(self, prompt: EncodedPrompt) -> dict[str, Any]:
        """All the model's inputs for a prompt with pictures. They are too large to keep."""
        return self._process(prompt.text, prompt.pictures)

    def _tokenized(self, text: str, request: Request) -> EncodedPrompt:
        with self._lock:
            return self._encoded(text, request.attachments)

    def _without_pixels(self, text: str, pictures: tuple[Attachment, ...]) -> EncodedPrompt:
        if len(pictures) > _FEW_PICTURES:
            self._require_room(pictures)
        inputs = self._process(text, pictures)
        layout = {name: value for name, value in inputs.items() if not _holds_pixels(name)}
        tokens = inputs["input_ids"][0].tolist()
        spaced = text.endswith(":")
        return EncodedPrompt(tokens, spaced=spaced, text=text, pictures=pictures, layout=layout)

    def _require_room(self, pictures: tuple[Attachment, ...]) -> None:
        """One at a time, since the pixels of a hundred pages would take gigabytes."""
        text, used = self._of_pictures(1), 0
        for count, each in enumerate(pictures, 1):
            used += self._process(text, (each,))["input_ids"][0].tolist().count(self._image_token)
            if used >= self._context:
                raise PromptTooLong(
                    f"The first {count} of the prompt's {len(pictures)} pictures have {used:,} "
                    f"tokens, and {self._name} reads {self._context:,}."
                )

    def _of_pictures(self, count: int) -> str:
        message = {"role": "user", "content": "q", PICTURES: count}
        return self._render([message], Request((), seed=0), False)

    def _process(self, text: str, pictures: tuple[Attachment, ...]) -> dict[str, Any]:
        start = self.tokenizer.bos_token
        images = [[each.decoded() for each in pictures]] if pictures else None
        try:
            inputs = self._processor(
                text=[text],
                images=images,
                add_special_tokens=not (start and text.startswith(start)),
                return_tensors="pt",
                verbose=False,
            )
        except ValueError as error:  # such as a picture that is far longer than it is wide
            raise RequestError(f"{self._name} cannot take these pictures: {error}") from None
        return {name: value for name, value in inputs.items() if name != "attention_mask"}

    def _as_template_wants(self, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if not self._keeps_system:
            messages = _system_as_user(messages)
        return [
            {name: value for name, value in each.items() if name != PICTURES}
            | {"content": _parts(each)}
            for each in messages
        ]

    def _probe_system(self) -> bool:
        """Whether the template writes a system message, and neither drops nor refuses it."""
        messages = [{"role": "system", "content": "probe"}, {"role": "user", "content": "q"}]
        try:
            return "probe" in self._render(messages, Request(()), False)
        except Exception:  # a template is a program, and can fail in any way
            return False


def _holds_pixels(name: str) -> bool:
    return name.startswith("pixel_") or name == "image_patches"


def _parts(message: dict[str, Any]) -> list[dict[str, str]]:
    pictures = [{"type": "image"}] * message.get(PICTURES, 0)
    return [*pictures, {"type": "text", "text": message["content"]}]


def _system_as_user(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The conversation, with its instructions at the start of the first message."""
    system = [each["content"] for each in messages if each["role"] == "system"]
    rest = [each for each in messages if each["role"] != "system"]
    first, *later = rest or [{"role": "user", "content": ""}]
    return [first | {"content": "\n\n".join([*system, first["content"]])}, *later]
