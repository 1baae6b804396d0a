"""Turn text into vectors. The default is a small ONNX model, which loads in a moment."""

import functools
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from assay.core.errors import UsageError, missing_extra
from assay.providers.local.model import importing

DEFAULT = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_TOKENS = 256
# A text that the model has so few words for gets a vector close to every other such text's.
MOST_UNKNOWN = 0.1
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_loading = threading.Lock()


@runtime_checkable
class Embedder(Protocol):
    """Turns text into vectors, which are compared only with those made under the same `name`."""

    name: str

    def embed(self, text: str) -> Any:
        """A sequence of numbers, or None for a text that it cannot read. It may block."""


def choose_embedder(choice: str | Embedder | None) -> Embedder | None:
    """`auto` is the default model if its libraries are installed, and otherwise nothing."""
    if choice is None or choice == "none":
        return None
    if not isinstance(choice, str):
        if not isinstance(choice, Embedder):
            raise UsageError("An embedder is a model's name, or has a name and an embed(text).")
        return choice
    if choice == "multilingual" or (choice == MULTILINGUAL and find_spec("transformers")):
        if not all(map(find_spec, ("torch", "transformers"))):
            raise UsageError(missing_extra("The multilingual embedder", "local"))
        return TorchEmbedder(MULTILINGUAL)
    if all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        return OnnxEmbedder(DEFAULT if choice == "auto" else choice)
    if choice != "auto":
        raise UsageError(missing_extra(f"The embedder {choice}", "embed"))
    return None


def unit_vector(embedder: Embedder, text: str) -> NDArray[np.float32] | None:
    found = embedder.embed(text)
    vector = np.asarray([] if found is None else found, np.float32).ravel()
    size = float(np.linalg.norm(vector))
    return vector / np.float32(size) if 0 < size < np.inf else None


class OnnxEmbedder:
    """A mean-pooled model, by its Hugging Face name or its folder."""

    def __init__(self, name: str) -> None:
        self.name = name

    def embed(self, text: str) -> Any:
        with _loading:
            tokenizer, session = _load(self.name)
        encoded = tokenizer.encode(text[: 20 * MAX_TOKENS])
        if sum(t in ("[UNK]", "<unk>") for t in encoded.tokens) > MOST_UNKNOWN * len(encoded.ids):
            return None
        given = {
            "input_ids": encoded.ids,
            "attention_mask": encoded.attention_mask,
            "token_type_ids": encoded.type_ids,
        }
        inputs = {
            each.name: np.array([given[each.name]], np.int64) for each in session.get_inputs()
        }
        return session.run(None, inputs)[0][0].mean(0)


class TorchEmbedder:
    """A mean-pooled model that transformers loads."""

    def __init__(self, name: str) -> None:
        self.name = name

    def embed(self, text: str) -> Any:
        with _loading:  # its tokenizer cannot be shared between threads either
            tokenizer, model = _load_with_torch(self.name)
            cut = {"truncation": True, "max_length": MAX_TOKENS}
            inputs = tokenizer(text[: 20 * MAX_TOKENS], return_tensors="pt", **cut)
        return model(**inputs).last_hidden_state[0].mean(0).numpy()


@functools.cache
def _load_with_torch(name: str) -> tuple[Any, Any]:
    try:
        with importing:
            from transformers import AutoModel, AutoTokenizer

            tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    except Exception as error:  # the hub, the disk and the libraries each have their own
        raise _not_loaded(name, error) from None
    return tokenizer, model.requires_grad_(False)


def _not_loaded(name: str, error: Exception) -> UsageError:
    cause = " ".join(str(error).split())[:300].rstrip(".")
    return UsageError(
        f"The embedder {name} cannot be loaded: {cause}. ASSAY_EMBEDDER=none does without."
    )


@functools.cache
def _load(name: str) -> tuple[Any, Any]:
    import onnxruntime
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_file(_file(name, ("tokenizer.json",)))
        session = onnxruntime.InferenceSession(
            _file(name, _WEIGHTS), providers=["CPUExecutionProvider"]
        )
    except Exception as error:  # as above
        raise _not_loaded(name, error) from None
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer, session


def _file(name: str, choices: tuple[str, ...]) -> str:
    """The first of these files that is on disk, or else the first that can be downloaded."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    if (folder := Path(name).expanduser()).is_dir():
        return str(
            next((folder / c for c in choices if (folder / c).exists()), folder / choices[-1])
        )
    for choice in choices:
        if isinstance(cached := try_to_load_from_cache(name, choice), str):
            return cached
    for choice in choices[:-1]:
        try:
            return hf_hub_download(name, choice)
        except errors.RemoteEntryNotFoundError:
            continue
    return hf_hub_download(name, choices[-1])
