"""A namespace as JSON Lines: a header, its entries, its experiences, and a count of those lines.

This is a stored format. The count shows a file that was cut short. Version 2 added verified
examples, a note's places and a lesson's own texts. An export that has none of them is version 1.
"""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Any

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError, model_validator

from assay.core.arguments import problems
from assay.core.errors import UsageError
from assay.core.files import replacing
from assay.memory import index
from assay.memory.entries import Entry
from assay.memory.examples import keep_latest
from assay.memory.index import Embedded
from assay.memory.learning import rescore
from assay.store.namespace import Counts, Namespace

FORMAT, VERSION = "assay-memory", 2
MAX_LINE_CHARS = 10_000_000


class _Line(BaseModel):
    """One line of an export, after its header."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    entry: Annotated[Entry, Field(discriminator="kind")] | None = None
    embedder: Annotated[str, Field(pattern=r"^[^\x00]+$")] | None = None
    vector: Base64Bytes | None = None
    experience: Annotated[str, Field(pattern=r"^[\w/-]{1,64}$")] | None = None
    counts: dict[
        Annotated[str, Field(pattern=r"^\w+:\w+$")], dict[str, Annotated[float, Field(ge=0)]]
    ] = {}
    lines: int | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> "_Line":
        if [self.entry, self.experience, self.lines].count(None) != 2:
            raise ValueError("a line holds one entry, one experience or the count of lines")
        if len(self.vector or b"") % 2:
            raise ValueError("the vector is cut short")
        return self


@dataclass(frozen=True)
class Archive:
    """The contents of an export."""

    entries: list[Embedded]
    experiences: dict[str, Counts]


def save(path: Path, namespace: Namespace) -> int:
    """Returns the number of entries. Only an export is replaced, and never by an empty one."""
    count = 0
    with replacing(path) as draft:
        if path.exists() and path.stat().st_size:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                if _header(file.readline(1000)) is None:
                    raise UsageError(f"{path} exists, and is not an export. Choose another name.")
            if not any(_lines(namespace)):
                raise UsageError(f"This memory is empty, so {path} was left as it is.")
        with draft.open("x", encoding="utf-8", errors="backslashreplace") as file:
            version = max((_version_of(row.data) for row in namespace.scan()), default=1)
            print(json.dumps({"format": FORMAT, "version": version}), file=file)
            for line in _lines(namespace):
                print(json.dumps(line, ensure_ascii=False), file=file)
                count += 1
            print(json.dumps({"lines": count}), file=file)
    return namespace.size


def text_of(archive: Archive) -> str:
    """The export of a namespace that had just this."""
    entries = [it.entry.model_dump(mode="json") for it in archive.entries]
    lines = [
        *(
            _line_of(at, it.embedder, it.vector)
            for at, it in zip(entries, archive.entries, strict=True)
        ),
        *({"experience": key, "counts": counts} for key, counts in archive.experiences.items()),
    ]
    header = {"format": FORMAT, "version": max(map(_version_of, entries), default=1)}
    return "".join(f"{json.dumps(each)}\n" for each in (header, *lines, {"lines": len(lines)}))


def load(path: Path) -> Archive:
    """All of it is checked before any of it is stored."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return read(file, str(path))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def read(file: IO[str], name: str) -> Archive:
    texts = enumerate(iter(lambda: file.readline(MAX_LINE_CHARS), ""), 1)
    numbered = ((number, text) for number, text in texts if text.strip())
    _check_header(next(numbered, (0, ""))[1], name)
    lines = []
    for number, text in numbered:
        try:
            lines.append(_Line.model_validate_json(text))
        except ValidationError as error:
            raise UsageError(f"{name}, line {number}: {problems(error)[0]}.") from None
    if not lines or lines[-1].lines != len(lines) - 1:
        raise UsageError(f"{name} is cut short: its last line does not count the lines before it.")
    entries = {e.entry.id: Embedded(e.entry, e.embedder, e.vector) for e in lines if e.entry}
    return Archive([*entries.values()], {e.experience: e.counts for e in lines if e.experience})


def merge(namespace: Namespace, archive: Archive) -> None:
    """Of two versions of an entry or an example, the later stays. An experience counts once."""
    ids = [each.entry.id for each in archive.entries]
    known = {row.id: row for row in namespace.rows("id", ids)}
    added = []
    for each in archive.entries:
        if old := known.get(each.entry.id):
            if old.data["updated_at"] > each.entry.updated_at or Embedded.of(old) == each:
                continue
            index.remove(namespace, old)
        added.append(each)
    index.add(namespace, added)
    keep_latest(namespace, [it.entry for it in archive.entries if it.entry.kind == "example"])
    touched: Counts = {}
    for key, counts in archive.experiences.items():
        if not namespace.experience(key):
            namespace.record(key, counts)
            touched |= counts
    if known:  # both sides may have used the same lessons
        rescore(namespace, touched)


def _version_of(entry: dict[str, Any]) -> int:
    has_own_text = any("own_text" in each for each in entry.get("examples", ()))
    return 2 if entry["kind"] == "example" or "places" in entry or has_own_text else 1


def _line_of(entry: dict[str, Any], embedder: str | None, vector: bytes | None) -> dict[str, Any]:
    return {
        "entry": entry,
        "embedder": embedder,
        "vector": vector and base64.b64encode(vector).decode(),
    }


def _lines(namespace: Namespace) -> Iterator[dict[str, Any]]:
    for row in namespace.scan():
        yield _line_of(row.data, row.embedder, row.vector)
    for key, counts in namespace.experiences():
        yield {"experience": key, "counts": counts}


def _header(text: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(header := json.loads(text), dict) and header.get("format") == FORMAT:
            return header
    return None


def _check_header(text: str, name: str) -> None:
    if (header := _header(text)) is None:
        raise UsageError(f"{name} is not an export of memory. For notes, use `assay memory add`.")
    if header.get("version") not in range(1, VERSION + 1):
        raise UsageError(
            f"{name} has format {header.get('version')!r}, not {VERSION}. Upgrade Assay."
        )
