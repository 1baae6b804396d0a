"""Load a chat model onto the best device at hand, and turn messages into its tokens."""

import re
import sys
import threading
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
import llguidance
import llguidance.hf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from assay.core.errors import PromptTooLong, RequestError
from assay.core.model import Message, Request, ToolCall, ToolSpec
from assay.providers.local import attention, int8, tool_text

_loading = threading.Lock()  # loading sets torch's default dtype, which is global


class Weights:
    def __init__(self, source: str, small: bool = True) -> None:
        """`small` asks for 8-bit weights, where the processor and the model allow them."""
        self.name = f"local:{source}"
        if source.startswith((".", "/", "~")):
            source = str(Path(source).expanduser())
            if not Path(source).is_dir():
                raise FileNotFoundError(f"there is no folder {source}")
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        self.device = accelerator or torch.device("cpu")
        small = small and self.device.type == "cpu" and int8.is_available()
        with _loading:
            # transformers draws its progress bars on stderr. A repository's own code never runs.
            self.tokenizer: Any = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            if not self.tokenizer.chat_template:
                raise ValueError("it has no chat template. Choose a chat or instruct model")
            model: Any = AutoModelForCausalLM.from_pretrained(
                source, dtype="auto" if small else _dtype(self.device), trust_remote_code=False
            )
        self.packs = attention.suits(model)
        if self.packs:
            model.set_attn_implementation(attention.NAME)
        if small and self.packs:
            int8.quantise(model)
        elif small and model.dtype != _dtype(self.device):
            model.float()
        self.model = model.to(self.device).eval()
        self.defaults = model.generation_config
        config = model.config.get_text_config()
        self.context: int = getattr(config, "max_position_embeddings", None) or sys.maxsize
        self._vocabulary: int = config.vocab_size
        ends = self.defaults.eos_token_id
        ends = [self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self.end_tokens: list[int] = [token for token in dict.fromkeys(ends) if token is not None]
        specials = [t.content for t in self.tokenizer.added_tokens_decoder.values() if t.special]
        self._special = re.compile("|".join(map(re.escape, specials)) or "(?!)")
        self.knows_tools = self._template_knows_tools()

    def _template_knows_tools(self) -> bool:
        """Whether the chat template lists tools, and writes calls in a way that we can read."""
        call = ToolCall("probe", {"a": 1})
        asked = Message("user", "q"), Message("assistant", "", (call,))
        request = Request(asked, tools=(ToolSpec("probe", "listed", {"type": "object"}),))
        try:
            text = self._render(request, natively=True, thinking=True)
        except Exception:  # a template is a program, and can fail in any way
            return False
        spoken = self.tokenizer.decode(self.tokenizer.encode(text), skip_special_tokens=True)
        last = spoken[max(spoken.rfind(tool_text.OPEN), 0) :]
        return "listed" in text and tool_text.read_calls(last)[1] == (call,)

    def _render(self, request: Request, natively: bool, thinking: bool) -> str:
        options: dict[str, Any] = {} if thinking else {"enable_thinking": False}
        if natively and request.tools:
            options["tools"] = [{"type": "function", "function": asdict(t)} for t in request.tools]
        convert = tool_text.as_template_messages if natively else tool_text.as_plain_messages
        messages = convert(request)
        for message in messages:
            # A file or a tool's result must not be able to end its turn and speak as the system.
            message["content"] = self._special.sub(_as_mere_text, message["content"])
        text: str = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, **options
        )
        return text

    def encode(self, request: Request, thinking: bool = True) -> list[int]:
        try:
            text = self._render(request, self.knows_tools, thinking)
        except jinja2.TemplateError as error:
            raise RequestError(f"The chat template of {self.name} refused: {error}") from None
        tokens: list[int] = self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        if len(tokens) >= self.context:
            raise PromptTooLong(
                f"The prompt has {len(tokens):,} tokens, and {self.name} reads {self.context:,}."
            )
        return tokens

    @cached_property
    def grammar_tokenizer(self) -> llguidance.LLTokenizer:
        size = max(self._vocabulary, len(self.tokenizer))
        return llguidance.hf.from_tokenizer(self.tokenizer, size, self.end_tokens)


def _as_mere_text(marker: re.Match[str]) -> str:
    return f"{marker[0][:1]}\N{ZERO WIDTH SPACE}{marker[0][1:]}"


def _dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is far slower than the alternative."""
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
        return torch.bfloat16 if native else torch.float32
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return torch.float16
