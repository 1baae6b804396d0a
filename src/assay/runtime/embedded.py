"""The embedded model that answers when none is named. A run keeps the one that it began with."""

import functools
import sys
from collections.abc import Mapping
from typing import Any

EMBEDDED = "local:HuggingFaceTB/SmolLM3-3B"
META_KEY = "assay.embedded"

_UP_TO_RELEASE_0_3 = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"  # which wrote no META_KEY
_DOWNLOAD_GB = {EMBEDDED: 6.2, _UP_TO_RELEASE_0_3: 3.4}


def embedded_of_run(meta: Mapping[str, Any] | None) -> str:
    """`meta` is that of the run in the store, or None for a new run."""
    return EMBEDDED if meta is None else str(meta.get(META_KEY, _UP_TO_RELEASE_0_3))


@functools.cache
def announce(name: str) -> None:
    size = f" (a {_DOWNLOAD_GB[name]} GB download the first time)" if name in _DOWNLOAD_GB else ""
    why = "" if name == EMBEDDED else ", with which this run began"
    print(
        f"Using the embedded model, {name}{size}{why}. Set DEFAULT_MODEL_CONFIG to choose another.",
        file=sys.stderr,
    )
