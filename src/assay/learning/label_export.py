"""Write people's labels as a data set, for `tune`, `compare` and `memory teach`."""

import csv
import json
import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from assay.core.describe import count, one_line
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.files import replacing
from assay.core.loose_json import as_json
from assay.core.spreadsheet import as_cell
from assay.data import random_sample
from assay.store.database import Database
from assay.store.files import stored_bytes
from assay.store.labels import OF_A_ROW, KeptLabel, all_labels
from assay.store.queues import STATUSES, queue_progress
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
    """Each question once, with its latest right answer. It replaces only an earlier export."""
    _require_replaceable(path)
    labels, left_out = _latest(database, run_id)
    if not labels:
        where = f"Run {run_id}" if run_id else f"The store at {database.name}"
        raise UsageError(" ".join([f"{where} has no labels with a right answer.", *left_out]))
    asked = [label.data.asked for label, _ in labels if label.data.asked]
    gold = "right_answer" if any("answer" in each.columns for each in asked) else "answer"
    sampled_to = cache(partial(_sampled_to, database))
    rows = []
    for (label, draw), question in zip(labels, asked, strict=True):
        is_random = bool(label.job and draw is not None and draw <= sampled_to(label.job))
        is_unknown = label.source == "feedback" or label.key != OF_A_ROW
        files = [_path_of(database, label.run_id, each, path) for each in question.files]
        rows.append(
            {"question": question.text, **question.columns, **({"files": files} if files else {})}
            | {
                gold: _gold(label),
                random_sample.COLUMN: is_random or (None if is_unknown else False),
            }
        )
    changed = _write(path, rows)

    found = ExportedLabels(len(rows), notes=left_out)
    found.flags += [f"--column answer={gold}"] * (gold != "answer")
    found.flags += ["--column files=files"] * any(each.files for each in asked)
    if len(tasks := Counter(label.data.task for label, _ in labels)) > 1:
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
    if changed:
        found.notes.append(
            f"A spreadsheet would take {count(changed, 'cell')} for a formula, so an apostrophe is "
            "put in front. JSON Lines keeps every text as it is."
        )
    return found


def _latest(
    database: Database, run_id: str | None
) -> tuple[list[tuple[KeptLabel, Any]], list[str]]:
    """Also says which are left out. A later verdict can rule out an earlier right answer."""
    latest: dict[str, tuple[KeptLabel, Any]] = {}
    unknown = partial_questions = 0
    for label, draw in all_labels(database, run_id):
        if (asked := label.data.asked) is None:
            partial_questions += 1
            continue
        key = digest_of(label.data.task, asked.text, asked.files)
        if label.data.right is not None:
            latest[key] = label, draw
            continue
        unknown += 1
        if key in latest and not label.correct and latest[key][0].data.right == label.data.given:
            del latest[key]
    notes = [
        f"{count(number, 'label')} left out: {why}."
        for number, why in (
            (unknown, "the right answer was not given"),
            (partial_questions, "an older release kept only a part of the question"),
        )
        if number
    ]
    return list(latest.values()), notes


def _sampled_to(database: Database, job: str) -> float:
    """Up to this draw every row of the batch has had its turn, in whichever queue it is."""
    queues = (queue_progress(database, job, each) for each in STATUSES)
    return min(math.inf if it.reached == it.size else it.last_draw for it in queues)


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


def _write(path: Path, rows: list[dict[str, Any]]) -> int:
    """Gives the number of cells that had to change."""
    is_csv, changed = path.suffix.lower() == ".csv", 0
    encoding = "utf-8-sig" if is_csv else "utf-8"  # Excel needs the mark
    with (
        replacing(path) as draft,
        draft.open("w", encoding=encoding, errors="replace", newline="") as file,
    ):
        if not is_csv:
            file.writelines(json.dumps(each, ensure_ascii=False) + "\n" for each in rows)
            return 0
        names, table = [*{name: 0 for each in rows for name in each}], csv.writer(file)
        lines: list[list[Any]] = [names, *([each.get(name) for name in names] for each in rows)]
        for values in lines:
            table.writerow(cells := list(map(as_cell, values)))
            changed += sum(
                isinstance(a, str) and a != b for a, b in zip(values, cells, strict=True)
            )
    return changed


def _require_replaceable(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"The export should end in .jsonl or .csv, unlike {path.name}.")
    if not path.is_file():
        return
    try:
        with path.open("rb") as file:
            checked = [file.readline()] if path.suffix.lower() == ".csv" else file
            is_ours = all(random_sample.COLUMN.encode() in it for it in checked if it.strip())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if not is_ours:
        raise UsageError(f"{path} has rows that no export wrote. Choose another name.")
