"""Entailment by a local model for natural language inference."""

import asyncio
import functools
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any

from assay.core.errors import UsageError, missing_extra
from assay.kernel.scope import current_scope
from assay.kernel.step import journaled

DEFAULT_MODEL = "facebook/bart-large-mnli"
QUESTION_CHARS = 300
_THREAD = ThreadPoolExecutor(1, "assay-nli")


class Nli:
    """A natural language inference model. `source` is a Hugging Face name or a folder."""

    def __init__(self, source: str) -> None:
        if not all(map(find_spec, ("torch", "transformers"))):
            raise UsageError(missing_extra("Entailment by an NLI model", "local"))
        self._source = source

    async def load(self) -> None:
        await asyncio.wrap_future(_THREAD.submit(_classifier, self._source))

    async def entails(self, question: str, first: str, second: str) -> bool:
        """Each answer is read after the question's end, which is where it asks."""
        pair = [f"{question[-QUESTION_CHARS:]} {answer}" for answer in (first, second)]

        async def classify() -> bool:
            return await asyncio.wrap_future(_THREAD.submit(_entails, self._source, *pair))

        scope = current_scope("entails")
        return bool(await journaled(scope, "match", [self._source, pair], classify, "entails"))


@functools.cache
def _classifier(source: str) -> Any:
    from transformers import pipeline

    try:
        classifier: Any = pipeline("text-classification", source, trust_remote_code=False)
    except Exception as error:  # the hub, the disk and the libraries each have their own
        cause = " ".join(str(error).split())[:400]
        raise UsageError(f"The NLI model {source} cannot be loaded: {cause}") from None
    if "entailment" not in {label.lower() for label in classifier.model.config.id2label.values()}:
        raise UsageError(f"{source} is no NLI model: it has no label called entailment.")
    return classifier


def _entails(source: str, premise: str, hypothesis: str) -> bool:
    found = _classifier(source)({"text": premise, "text_pair": hypothesis}, truncation=True)
    return bool(found["label"].lower() == "entailment")
