"""The labels that a policy's answers were given, in a namespace of the store for each policy."""

import time
from collections.abc import Mapping
from typing import Any

from assay.app.settings import Settings
from assay.memory.case import Case
from assay.policy.document import Document
from assay.policy.drift import Drift
from assay.store.database import open_database
from assay.store.space import Space, open_space

_SUBJECT = "policy:labels"


def add_label(settings: Settings, case: Case, correct: bool) -> Drift | None:
    """A second label for an answer replaces the first. None if no promise was made."""
    if not case.policy or (allowed := _allowed(case.policy)) is None:
        return None
    with (
        open_database(settings.store) as database,
        open_space(database, f"policy/{case.policy['id']}", write=True) as space,
    ):
        if case.answered or case.policy["max_error"] is None:
            at = space.experience(case.key).get(_SUBJECT, {}).get("at", time.time())
            wrong = not (correct and case.answered)
            space.record(case.key, {_SUBJECT: {"at": at, "wrong": float(wrong)}})
        return _drift(space, allowed)


def drift_of(settings: Settings, document: Document) -> Drift | None:
    if not document.promise or (allowed := _allowed(dict(document.promise))) is None:
        return None
    with (
        open_database(settings.store) as database,
        open_space(database, f"policy/{document.digest}") as space,
    ):
        return _drift(space, allowed)


def _allowed(promise: Mapping[str, Any]) -> float | None:
    accuracy = promise["min_accuracy"]
    allowed: float | None = promise["max_error"] if accuracy is None else round(1 - accuracy, 9)
    return allowed


def _drift(space: Space, allowed: float) -> Drift:
    labels = sorted((counts[_SUBJECT] for _, counts in space.experiences()), key=lambda c: c["at"])
    return Drift.of([bool(each["wrong"]) for each in labels], allowed)
