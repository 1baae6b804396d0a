"""The answers that a reviewer can pick with one key: the best guess, and its rivals."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from assay.answers.label import LabelAnswer
from assay.learning.given_answers import GivenAnswer
from assay.store.database import Database
from assay.store.runs import run_outputs

KEYS = 9


@dataclass(frozen=True)
class OfferedAnswer:
    """An `answer`, with its `votes` among the samples. A label may say what it is `about`."""

    answer: str
    votes: int
    is_guess: bool
    about: str = ""


def choices_for(database: Database, given: GivenAnswer) -> list[OfferedAnswer]:
    """A few labels are all there, each always under the same key. Otherwise the guess is first."""
    outcomes = (each["outcome"] for each in reversed(run_outputs(database, given.run_id, "trial")))
    outcome: dict[str, Any] = next((it for it in outcomes if it["answer"] == given.text), {})
    attempts = [each for each in outcome.get("history", ()) if not each["error"]]
    sampled = (each for each in attempts if each["action"] != "classify")
    votes = Counter(filter(None, (_read(given, each["text"]) for each in sampled)))
    others = [*(_read(given, each["text"]) for each in attempts), *_runners_up(outcome)]
    ranked = [given.as_gold, *(each for each, _ in votes.most_common()), *others]
    answers = given.case.answer_type
    labels = dict(answers.labels) if isinstance(answers, LabelAnswer) else {}
    listed = [*labels] if 0 < len(labels) <= KEYS else [*dict.fromkeys(filter(None, ranked))]
    return [
        OfferedAnswer(each, votes[each], each == ranked[0], labels.get(each, ""))
        for each in listed
        if not labels or each in labels
    ][:KEYS]


def _read(given: GivenAnswer, reply: str) -> str | None:
    return replace(given, text=reply).as_gold


def _runners_up(outcome: dict[str, Any]) -> Iterator[str]:
    """Those of a policy's classifier."""
    if isinstance(rivals := outcome.get("details", {}).get("rivals"), list):
        yield from (each for each in rivals if isinstance(each, str))
