"""The labels that a policy's answers were given, in a namespace of the store for each policy."""

import time

from assay.memory.case import Case
from assay.policy.document import Document
from assay.policy.drift import Drift
from assay.runtime.settings import Settings
from assay.store.database import Database, open_database
from assay.store.namespace import namespace_names, open_namespace

_SUBJECT = "policy:labels"


def add_label(settings: Settings, case: Case, correct: bool) -> Drift | None:
    """A second label for an answer replaces the first. None if no promise was made.

    A verdict on a whole record cannot test a promise about its fields, and a verdict on being
    right cannot test one of agreement.
    """
    if (
        not (about := case.policy)
        or not about["id"]
        or about.get("of") == "fields"
        or "match" in about
    ):
        return None
    among_all = about["max_error"] is None
    allowed = round(1 - about["min_accuracy"], 9) if among_all else about["max_error"]
    with open_database(settings.store) as database:
        with open_namespace(database, name := f"policy/{about['id']}", write=True) as opened:
            if case.answered or among_all:
                at = opened.experience(case.key).get(_SUBJECT, {}).get("at", time.time())
                label = {
                    "at": at,
                    "wrong": float(not (correct and case.answered)),
                    "allowed": allowed,
                }
                opened.record(case.key, {_SUBJECT: label})
        return _drift(database, name) or Drift.of([], allowed)


def drop_label(settings: Settings, case: Case) -> None:
    if case.policy and case.policy["id"]:
        name = f"policy/{case.policy['id']}"
        with open_database(settings.store) as database:
            if name in namespace_names(database):
                with open_namespace(database, name, write=True) as opened:
                    opened.record(case.key, {})


def drift_with(database: Database, policy_id: str) -> Drift | None:
    return _drift(database, f"policy/{policy_id}")


def drift_of(settings: Settings, document: Document) -> Drift | None:
    with open_database(settings.store) as database:
        return _drift(database, f"policy/{document.id}")


def has_drifted(settings: Settings, run_id: str) -> bool:
    """Whether any policy that was tuned on that run's samples has."""
    with open_database(settings.store) as database:
        own = (each for each in namespace_names(database) if each.startswith(f"policy/{run_id}/"))
        return any((drift := _drift(database, each)) and drift.detected for each in own)


def _drift(database: Database, name: str) -> Drift | None:
    with open_namespace(database, name) as opened:
        labels = sorted(
            (each[_SUBJECT] for _, each in opened.experiences() if each), key=lambda it: it["at"]
        )
    wrong = [bool(each["wrong"]) for each in labels]
    return Drift.of(wrong, labels[0]["allowed"]) if labels else None
