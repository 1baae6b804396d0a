"""Ask OpenRouter, Ollama, llama.cpp's server or SGLang what a model takes. None of them charges."""

import asyncio
from typing import Any

from assay.providers import framing
from assay.providers.faults import ServerFault, first
from assay.providers.http import Poster
from assay.providers.sight import Modalities

_SECONDS = 30


async def ask_modalities(poster: Poster, api: str, model: str) -> Modalities:
    """Raises `aiohttp.ClientError` or `TimeoutError`, and `ServerFault` for a passing fault."""
    async with asyncio.timeout(_SECONDS):
        if api == "openrouter":
            path = f"/models/{model.partition(':')[0]}/endpoints"
            listed = first((await _ask(poster, path, outer=False)).get("data"))
            takes = first(listed.get("architecture")).get("input_modalities")
            if not isinstance(takes, list):
                return Modalities()
            return Modalities("image" in takes, "file" in takes)
        if api == "ollama":
            return _of_ollama(await _ask(poster, "/api/show", {"model": model}))
        return Modalities() if api == "azure" else await _of_any_server(poster, model)


async def _of_any_server(poster: Poster, model: str) -> Modalities:
    """Ollama is asked last, because the others imitate it in part."""
    said = first((await _guess(poster, "/props")).get("modalities")).get("vision")
    if not isinstance(said, bool):
        said = (await _guess(poster, "/model_info")).get("has_image_understanding")
    if isinstance(said, bool):
        return Modalities(said)
    return _of_ollama(await _guess(poster, "/api/show", {"model": model}))


def _of_ollama(shown: dict[str, Any]) -> Modalities:
    if isinstance(capabilities := shown.get("capabilities"), list):
        return Modalities("vision" in capabilities or "multimodal" in capabilities)
    if facts := first(shown.get("model_info")):  # a version from before capabilities
        return Modalities("projector_info" in shown or any(".vision." in key for key in facts))
    return Modalities()


async def _guess(poster: Poster, path: str, body: Any = None) -> dict[str, Any]:
    """A server may fail in any way at a path that it does not have."""
    try:
        return await _ask(poster, path, body)
    except ServerFault:
        return {}


async def _ask(poster: Poster, path: str, body: Any = None, outer: bool = True) -> dict[str, Any]:
    async with poster.send(poster.url(path, outer), body) as response:
        if response.status in (429, 500, 502, 503, 504):
            raise ServerFault(response.status, "it did not say whether the model sees pictures")
        return await framing.whole(response) if response.status == 200 else {}
