"""`Memory`: one namespace of notes, lessons and meta-knowledge, in the store."""

import asyncio
import os
import random
import re
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from assay.core.arguments import problems, require_integer, require_text
from assay.core.errors import UsageError
from assay.core.keys import masked
from assay.core.log import logger
from assay.core.model import Model
from assay.core.task import KINDS, Kind, Recalled
from assay.kernel.context import in_workflow
from assay.kernel.flow import parallel
from assay.memory import archive, index, learning, recall
from assay.memory.case import Case, Label
from assay.memory.documents import with_files_read
from assay.memory.embedder import Embedder, choose_embedder, unit_vector
from assay.memory.entries import ENTRY, Entry, Lesson, searched_text
from assay.memory.index import Embedded
from assay.memory.knowledge import Knowledge, Parameters, subject_of
from assay.memory.notes import notes_from, with_triples
from assay.memory.retrieval import STAGES, Found, Search, Stage
from assay.runtime.connections import guard_keys
from assay.runtime.settings import Settings
from assay.runtime.workflow import Workflow
from assay.store.database import Database, located
from assay.store.namespace import BLOCK, EntryRow, Namespace, namespace_names, open_namespace

T = TypeVar("T")

MAX_QUERY_CHARS = 10_000
SNAPSHOTS = "snapshot/"  # the namespaces of policies' memories, which are always frozen


@dataclass(frozen=True)
class Hit:
    """An entry that a search found.

    `kind` is `note` or `lesson`. `score` ranks the hits of one search, from 1 down.
    """

    id: str
    kind: str
    title: str
    text: str
    score: float
    stage: Stage


class Memory:
    """Opens a namespace of the store. A `frozen` one is read and never changed.

        memory = Memory()
        await memory.add([{"title": "Returns", "text": "Returns are free for 30 days."}])
        await solve("Can I send it back?", memory=memory)

    `embedder` is a model's name or folder, `"none"`, or an object with `name` and `embed(text)`.
    What is left out comes from the environment.
    """

    def __init__(
        self,
        namespace: str | None = None,
        *,
        frozen: bool | None = None,
        embedder: str | Embedder | None = None,
        store: str | os.PathLike[str] | None = None,
    ) -> None:
        settings = Settings().with_environment()
        guard_keys(settings)
        self.namespace = settings.namespace if namespace is None else namespace
        if not isinstance(self.namespace, str) or not re.fullmatch(
            r"[\w.:/-]{1,100}", self.namespace
        ):
            raise UsageError(f"A namespace is a word such as team-a, not {self.namespace!r}.")
        frozen = settings.memory == "frozen" if frozen is None else frozen
        self._is_snapshot = self.namespace.startswith(SNAPSHOTS)
        self.frozen = frozen or self._is_snapshot
        self._optional_embedder = (embedder or settings.embedder) == "auto"
        self._embedder = choose_embedder(embedder or settings.embedder)
        self._database = Database(located(os.fspath(store or settings.store)))
        weakref.finalize(self, self._database.close)

    async def add(
        self,
        notes: Iterable[Mapping[str, Any] | str | Path] | Path,
        *,
        extract: bool | str | Model = False,
    ) -> list[str]:
        """Add notes, each `{"title": ..., "text": ...}`, and return their ids.

        A `Path` is read as `assay memory add` reads it, so it can be a PDF or a folder.
        A long text becomes several. No model is called, unless `extract` is True or names one:
        then each new note costs a call, for triples that link it to others.
        """
        self._require_thawed()
        listed = await asyncio.to_thread(lambda: notes_from(with_files_read(notes)))
        ids = [each.id for each in listed]
        known = await self._read(lambda opened: {row.id for row in opened.rows("id", ids)})
        new = [each for each in listed if each.id not in known]
        if extract and new:
            script = partial(parallel, [partial(with_triples, each) for each in new])
            limits: dict[str, Any] = {"max_agents": len(new), "max_items": len(new)}
            model = None if extract is True else extract
            run = (
                script
                if in_workflow()
                else Workflow(script, model=model, meta={"name": "triples"}, **limits).run
            )
            new = [found or each for found, each in zip(await run(), new, strict=True)]

        def store(items: list[Embedded], opened: Namespace) -> None:
            taken = {row.id for row in opened.rows("id", [each.entry.id for each in items])}
            index.add(opened, [each for each in items if each.entry.id not in taken])

        for start in range(0, len(new), BLOCK):  # so that no other writer waits long
            items = await self._embed_all(new[start : start + BLOCK])
            await self._write(partial(store, items))
        return ids

    async def search(
        self, query: str, k: int = 5, *, stages: Iterable[Stage] = STAGES
    ) -> list[Hit]:
        """The best `k` entries, best first. `stages`: `exact`, `bm25`, `vector` and `graph`."""
        require_text("The query", query, empty=True)
        require_integer("k", k)
        chosen: set[Any] = {stages} if isinstance(stages, str) else set(stages)
        if not chosen <= set(STAGES):
            raise UsageError(f"The stages are {', '.join(STAGES)}, not {sorted(chosen)}.")
        found = await self._read(partial(self._find, query, k, chosen))
        return [
            Hit(e.id, e.kind, e.title, e.text, each.score, each.stage)
            for each in found
            for e in [each.entry]
        ]

    async def entries(self, kind: str | None = None, limit: int | None = None) -> list[Entry]:
        """The notes and lessons, or those of one `kind`, oldest first."""
        rows = await self._read(lambda opened: list(islice(opened.scan(kind=kind), limit)))
        return [ENTRY.validate_python(row.data) for row in rows]

    async def get(self, id: str) -> Entry:
        """An entry, by its id or the start of that."""
        return ENTRY.validate_python((await self._read(partial(self._row, id))).data)

    async def forget(self, *ids: str) -> None:
        """Remove entries. If one is not there, none is removed."""

        def remove(opened: Namespace) -> None:
            rows = [self._row(each, opened) for each in ids]
            for row in {each.number: each for each in rows}.values():
                index.remove(opened, row)

        await self._write(remove)

    async def clear(self) -> None:
        """Remove everything in this namespace."""
        if not self._is_snapshot:  # its policy restores it
            self._require_thawed()
        await self._read(Namespace.clear, write=True)

    async def status(self) -> dict[str, Any]:
        """What it holds, which stages of search work, and its knowledge of each question type."""
        census, tallies = await self._read(lambda opened: (opened.census(), _tallies(opened)))
        name = self._embedder_name
        kinds: Counter[str] = Counter()
        for kind, _, count in census:
            kinds[kind] += count
        return {
            "store": self._database.name,
            "namespace": self.namespace,
            "namespaces": await asyncio.to_thread(namespace_names, self._database),
            "frozen": self.frozen,
            "notes": kinds["note"],
            "lessons": kinds["lesson"],
            "embedder": name,
            "embedded": sum(count for _, made_by, count in census if name and made_by == name),
            "stages": [each for each in STAGES if name or each != "vector"],
            "types": {k: Knowledge(k, tallies).to_dict() for k in KINDS if tallies[subject_of(k)]},
        }

    async def set_parameters(self, kind: Kind, **parameters: float) -> None:
        """Set the panel's parameters for one type of question, in place of any set before."""
        if kind not in KINDS:
            raise UsageError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
        try:
            chosen = Parameters.model_validate(parameters).model_dump(exclude_unset=True)
        except ValidationError as error:
            raise UsageError(f"That is not a valid parameter: {problems(error)[0]}.") from None
        counts = {f"set/{n}": float(v) for n, v in chosen.items()}
        counts |= {f"is_set/{n}": 1.0 for n in chosen}
        await self._write(
            lambda opened: opened.record(f"parameters/{kind}", {subject_of(kind): counts})
        )

    async def export_to(self, path: str | os.PathLike[str]) -> int:
        """Write the namespace to a file, whole or not at all. Returns the number of entries."""
        return await self._read(partial(archive.save, Path(path).expanduser()))

    async def import_from(self, path: str | os.PathLike[str]) -> int:
        """Merge an exported file into this namespace. Returns the number of entries in the file."""
        self._require_thawed()
        found = await asyncio.to_thread(archive.load, Path(path).expanduser())
        name = self._embedder_name
        unread = [each.entry for each in found.entries if name and each.embedder != name]
        again = {each.entry.id: each for each in await self._embed_all(unread) if each.vector}
        items = [again.get(each.entry.id, each) for each in found.entries]
        await self._write(lambda opened: archive.merge(opened, replace(found, entries=items)))
        return len(items)

    async def _recall(
        self, question: str, kind: Kind, chance: random.Random, files: tuple[str, ...] = ()
    ) -> Recalled:
        def choose(opened: Namespace) -> Recalled:
            found = self._find(question, recall.SEARCHED, set(STAGES), opened)
            knowledge = Knowledge(kind, _tallies(opened))
            trial = None if self.frozen else chance
            return recall.recalled(question, found, knowledge, trial, files)

        return replace(await self._read(choose), namespace=self.namespace)

    async def _learn(self, case: Case, label: Label, lesson: Lesson | None) -> str | None:
        await self._embed_all([lesson] if lesson else [])  # any download happens outside the lock
        return await self._write(
            lambda opened: learning.learn(opened, case, label, lesson, self._embed)
        )

    def _find(self, query: str, k: int, stages: set[Stage], opened: Namespace) -> list[Found]:
        query = masked(query)[:MAX_QUERY_CHARS]
        vector = (
            self._vector(query) if "vector" in stages and opened.size and query.strip() else None
        )
        return Search(opened, query).run(k, stages, self._embedder_name, vector)

    @property
    def _embedder_name(self) -> str | None:
        return self._embedder.name if self._embedder else None

    def _vector(self, text: str) -> Any:
        try:
            return unit_vector(embedder, text) if (embedder := self._embedder) else None
        except UsageError as error:
            if not self._optional_embedder:
                raise
            logger.warning("Memory goes on without vectors. %s", error)
            self._embedder = None
            return None

    def _embed(self, entry: Entry) -> Embedded:
        vector, embedder = self._vector(searched_text(entry)), self._embedder
        if vector is None or embedder is None:
            return Embedded(entry)
        return Embedded(entry, embedder.name, vector.astype("<f2").tobytes())

    async def _embed_all(self, entries: Iterable[Entry]) -> list[Embedded]:
        if self._embedder is None:
            return list(map(Embedded, entries))
        return [await asyncio.to_thread(self._embed, each) for each in entries]

    def _row(self, prefix: str, opened: Namespace) -> EntryRow:
        valid = isinstance(prefix, str) and re.fullmatch("[0-9a-f]+", prefix)
        rows = list(islice(opened.scan(prefix=prefix), 2)) if valid else []
        if not rows:
            raise UsageError(f"There is no entry {prefix!r} in the namespace {self.namespace}.")
        if len(rows) > 1:
            raise UsageError(f"Several entries start with {prefix!r}. Give more of the id.")
        return rows[0]

    async def _read(self, work: Callable[[Namespace], T], *, write: bool = False) -> T:
        def run() -> T:
            with open_namespace(self._database, self.namespace, write=write) as opened:
                return work(opened)

        return await asyncio.to_thread(run)

    async def _write(self, work: Callable[[Namespace], T]) -> T:
        self._require_thawed()
        return await self._read(work, write=True)

    def _require_thawed(self) -> None:
        if self.frozen:
            raise UsageError(f"The memory {self.namespace} is frozen, so it cannot be changed.")


def _tallies(opened: Namespace) -> dict[str, dict[str, float]]:
    return opened.tallies(list(map(subject_of, KINDS)))
