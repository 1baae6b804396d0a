"""Load a chat model onto the best device at hand."""

import sys
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import llguidance
import torch
import transformers
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.modeling_layers import GradientCheckpointingLayer

from assay.core.errors import PromptTooLong
from assay.core.model import Request
from assay.providers.local import attention, int8
from assay.providers.local.chat import ChatFormat
from assay.providers.local.grammar import vocabulary_of
from assay.providers.local.pending import EncodedPrompt
from assay.providers.local.vision_chat import VisionChat

_loading = threading.Lock()  # loading sets torch's default dtype, which is global


class ModelKind(NamedTuple):
    """Whether a model `sees` pictures, and whether it loads as a `text_model`, without sight."""

    sees: bool
    text_model: bool


def kind_of(source: str) -> ModelKind:
    """From the model's configuration alone. One that attends across to pictures does not see."""
    with _loading:
        try:
            config = transformers.AutoConfig.from_pretrained(
                _found(source), trust_remote_code=False
            )
        except ValueError:  # an adapter has none of its own. If it is no adapter, loading says so
            return ModelKind(sees=False, text_model=True)
        crosses = getattr(config.get_text_config(), "cross_attention_layers", None)
        sees = hasattr(config, "vision_config") and not (config.is_encoder_decoder or crosses)
        return ModelKind(
            sees and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
            type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING,
        )


class Weights:
    """A loaded model, with its chat format and its defaults."""

    def __init__(self, source: str, small: bool = True, seeing: bool = False) -> None:
        """`small` asks for 8-bit weights, where the processor and the model allow them.

        A model that can be loaded with or without its sight gets it only if it is to be `seeing`.
        """
        self.name, kind = f"local:{source}", kind_of(source)
        source, seeing = _found(source), kind.sees and (seeing or not kind.text_model)
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        self.device = accelerator or torch.device("cpu")
        small = small and not seeing and self.device.type == "cpu" and int8.is_available()
        with _loading:  # transformers draws its progress bars on stderr
            load = _load_vision_model if seeing else _load_text_model
            model, self.chat = load(self.name, source, "auto" if small else _dtype(self.device))
        tokenizer = self.chat.tokenizer
        self.packs = not seeing and attention.suits(model)
        if self.packs:
            model.set_attn_implementation(attention.NAME)
            computed = _dtype(self.device)
            stored = torch.bfloat16 if small else computed
            self.layout = attention.CacheLayout(stored, computed, attention.windows_of(model))
        if small and self.packs:
            int8.quantise(model)
        elif small and model.dtype != _dtype(self.device):
            model.float()
        self.model = model.to(self.device).eval()
        # A step reads all the weights, and up to this many tokens add little to the time of that.
        self.cheap_tokens = 64 if self.device.type != "cpu" or int8.has_amx() else 4
        self.defaults: dict[str, Any] = model.generation_config.to_dict()
        self.context = _context(model)
        self._size: int = max(model.config.get_text_config().vocab_size, len(tokenizer))
        ends = self.defaults.get("eos_token_id")
        ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self.end_tokens: list[int] = [token for token in dict.fromkeys(ends) if token is not None]
        self.progress = 0  # rises with each layer that is computed, since one step can take long
        self.after_layer: Callable[[], None] | None = None
        for each in model.modules():
            if each is model or isinstance(each, GradientCheckpointingLayer):
                each.register_forward_hook(self._count)

    def encode(self, request: Request) -> EncodedPrompt:
        prompt = self.chat.encode(request)
        if (length := len(prompt.tokens)) >= self.context:
            raise PromptTooLong(
                f"The prompt has {length:,} tokens, and {self.name} reads {self.context:,}."
            )
        return prompt

    @cached_property
    def vocabulary(self) -> llguidance.LLTokenizer:
        return vocabulary_of(self.chat, self._size, self.end_tokens)

    def _count(self, *_: Any) -> None:
        self.progress += 1
        if self.after_layer:
            self.after_layer()


def _found(source: str) -> str:
    if source.startswith((".", "/", "~")):
        source = str(Path(source).expanduser())
        if not Path(source).is_dir():
            raise FileNotFoundError(f"there is no folder {source}")
    return source


def _load_text_model(name: str, source: str, dtype: Any) -> tuple[Any, ChatFormat]:
    """Here and for a vision model, a repository's own code never runs."""
    tokenizer: Any = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    _require_template(tokenizer.chat_template)
    model = AutoModelForCausalLM.from_pretrained(source, dtype=dtype, trust_remote_code=False)
    return model, ChatFormat(name, tokenizer)


def _load_vision_model(name: str, source: str, dtype: Any) -> tuple[Any, ChatFormat]:
    processors: Any = transformers.AutoProcessor
    processor = processors.from_pretrained(source, trust_remote_code=False)
    tokenizer = processor.tokenizer
    tokenizer.chat_template = processor.chat_template or tokenizer.chat_template
    _require_template(tokenizer.chat_template)
    model = transformers.AutoModelForImageTextToText.from_pretrained(
        source, dtype=dtype, trust_remote_code=False
    )
    image_token = getattr(model.config, "image_token_id", None)
    return model, VisionChat(name, processor, _context(model), image_token)


def _require_template(template: Any) -> None:
    if not template:
        raise ValueError("it has no chat template. Choose a chat or instruct model")


def _context(model: Any) -> int:
    return getattr(model.config.get_text_config(), "max_position_embeddings", None) or sys.maxsize


def _dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is far slower than the alternative."""
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
        return torch.bfloat16 if native else torch.float32
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return torch.float16
