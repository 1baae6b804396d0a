"""A name for JSON data that is the same in every process. Stored keys depend on it."""

import hashlib
import json
from typing import Any

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest_of(*parts: Any) -> str:
    return hashlib.blake2b(_canonical(parts).encode(), digest_size=16).hexdigest()
