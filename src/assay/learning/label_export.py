"""Write people's labels as a data set, for `tune`, `compare` and `memory teach`."""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assay.core.describe import count, one_line
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.files import replacing
from assay.core.loose_json import as_json
from assay.data import random_sample
from assay.learning.data_set_file import write_data_set
from assay.store.database import Database
from assay.store.files import stored_bytes
from assay.store.labels import OF_A_ROW, KeptLabel, all_labels
from assay.store.queues import first_without
from assay.store.runs import run_steps

SUFFIXES = (".jsonl", ".ndjson", ".csv")
_STORED = "sha256:"


@dataclass
class ExportedLabels:
    """How many `rows` were written, the `flags` that read them, and `notes` for the user."""

    rows: int = 0
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def export_labels(database: Database, path: Path, run_id: str | None = None) -> ExportedLabels:
    """Each question once, with its latest right answer."""
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"The export should end in .jsonl or .csv, unlike {path.name}.")
    every = list(all_labels(database, run_id))
    labels, notes = _latest(every)
    if not labels:
        where = f"Run {run_id}" if run_id else f"The store at {database.name}"
        raise UsageError(" ".join([f"{where} has no labels with a right answer.", *notes]))
    asked = [label.data.asked for label in labels if label.data.asked]
    gold = "right_answer" if any("answer" in each.columns for each in asked) else "answer"
    sampled = {_question_of(each) for each in _random_sample(database, every, notes)}
    rows = []
    for label, question in zip(labels, asked, strict=True):
        is_unknown = label.source == "feedback" or label.key != OF_A_ROW
        is_random = _question_of(label) in sampled or (None if is_unknown else False)
        files = [_path_of(database, label.run_id, each, path) for each in question.files]
        rows.append(
            {"question": question.text, **question.columns, **({"files": files} if files else {})}
            | {gold: _gold(label), random_sample.COLUMN: is_random}
        )
    write_data_set(path, rows)

    found = ExportedLabels(len(rows), notes=notes)
    found.flags += [f"--column answer={gold}"] * (gold != "answer")
    found.flags += ["--column files=files"] * any(each.files for each in asked)
    if len(tasks := Counter(label.data.task for label in labels)) > 1:
        found.notes.append(
            f"These labels are of {len(tasks)} tasks, with other prompts, labels or schemas. To "
            "export those of one batch, give --run."
        )
    elif template := asked[0].template:
        found.notes.append(f"They were asked with the prompt {one_line(template, 80)!r}.")
    if picked := sum(each[random_sample.COLUMN] is False for each in rows):
        found.notes.append(
            f"{picked:,} of them are not part of a random sample of their batch. `tune --learn` "
            "trains on those, and no promise is tested on them."
        )
    return found


def _question_of(label: KeptLabel) -> str:
    asked = label.data.asked
    return digest_of(label.data.task, asked and asked.text, asked and asked.files)


def _latest(labels: list[KeptLabel]) -> tuple[list[KeptLabel], list[str]]:
    """Also says which are left out. A later verdict can rule out an earlier right answer."""
    whole, latest = [each for each in labels if each.data.asked], dict[str, KeptLabel]()
    for label in whole:
        earlier = latest.get(key := _question_of(label))
        if label.data.right is not None:
            latest[key] = label
        elif earlier and not label.correct and earlier.data.right == label.data.given:
            del latest[key]
    left_out = {
        "the right answer was not given": sum(each.data.right is None for each in whole),
        "an older release kept only a part of the question": len(labels) - len(whole),
    }
    notes = [f"{count(size, 'label')} left out: {why}." for why, size in left_out.items() if size]
    return list(latest.values()), notes


def _random_sample(
    database: Database, labels: list[KeptLabel], notes: list[str]
) -> list[KeptLabel]:
    """Of each batch, the rows that come before the first with no right answer, in the desk's order.

    To go past that one would leave out of the sample just the rows that are hard or wrong.
    """
    by_job, sample = defaultdict(list), []
    for each in labels:
        if each.job and each.data.draw is not None:
            by_job[each.job].append((each.data.draw, each))
    for job, own in by_job.items():
        known = {each.run_id for _, each in own if each.data.right is not None}
        draw, number = first_without(database, job, known) or (math.inf, None)
        end = min([draw, *(at for at, each in own if each.run_id not in known)])
        sample += [each for at, each in own if at < end]
        if draw == end and any(at > end and each.source == "audit" for at, each in own):
            notes.append(
                f"The random sample of run {job} ends at row {number:,}, which has no right "
                "answer. Give it one to make the sample larger."
            )
    return sample


def _gold(label: KeptLabel) -> Any:
    right = label.data.right or ""
    record = as_json(right) if label.data.is_record else None
    data = json.loads(record) if record else None
    return data if isinstance(data, dict | list) else right


def _path_of(database: Database, run_id: str, file: str, export: Path) -> str:
    """One that only the store has is written to a folder beside the export."""
    if (digest := file.removeprefix(_STORED)) == file:
        return file
    sent = (step.input for step in run_steps(database, run_id) if step.kind == "model")
    listed = (it for each in sent for said in each["messages"] for it in said.get("files", ()))
    name = next((Path(it["name"]).name for it in listed if it["sha256"] == digest), "file")
    place = Path(f"{export.name}.files", digest[:16], name)
    with replacing(export.parent / place) as draft:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(stored_bytes(database, digest))
    return str(place)
