"""An answer that a strategy starts from, so that a comparison's arms differ by what they add."""

from dataclasses import dataclass

from assay.core.usage import Usage


@dataclass
class FirstDraft:
    """What one call wrote and cost. If it has an `error`, there was no answer."""

    text: str
    usage: Usage
    error: str | None = None
    is_taken: bool = False
