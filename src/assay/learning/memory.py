"""`Memory`: one namespace of notes, examples, lessons and meta-knowledge, in the store."""

import asyncio
import os
import random
import re
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, Unpack

from pydantic import ValidationError

from assay.core.arguments import problems, require_integer, require_text
from assay.core.describe import count
from assay.core.errors import UsageError
from assay.core.keys import masked
from assay.core.log import logger
from assay.core.model import Model
from assay.core.task import KINDS, Kind, Recalled
from assay.data.sources import Data, ReadKeywords
from assay.kernel.context import in_workflow
from assay.kernel.flow import parallel
from assay.learning.teaching import (
    classes_of,
    examples_in,
    is_outdated,
    source_for,
    warn_of_changes,
)
from assay.memory import archive, examples, index, learning, places, recall
from assay.memory.case import Case, Label
from assay.memory.documents import NewNotes, place_of
from assay.memory.embedder import Embedder, choose_embedder, unit_vector
from assay.memory.entries import ENTRY, Entry, Lesson, Note, VerifiedExample, searched_text
from assay.memory.index import Embedded
from assay.memory.knowledge import Knowledge, Parameters, subject_of
from assay.memory.notes import with_triples
from assay.memory.query import Query
from assay.memory.retrieval import STAGES, Found, Search, Stage
from assay.runtime.connections import guard_keys
from assay.runtime.settings import Settings
from assay.runtime.workflow import Workflow
from assay.store.database import Database, located
from assay.store.namespace import EntryRow, Namespace, namespace_names, open_namespace

T = TypeVar("T")
Progress = Callable[[range], Iterable[int]]

MAX_QUERY_CHARS = 10_000
AT_ONCE = 500  # entries are written, so that no other writer waits long
CANNOT_READ = (
    "The embedder %s cannot read %s, which only words will find. For other languages than English, "
    "set ASSAY_EMBEDDER=multilingual."
)
OTHER_VECTORS = (
    "The memory %s has vectors from %s, which a search with %s cannot use. Set ASSAY_EMBEDDER to "
    "that, or export and import the memory to embed it again."
)
SNAPSHOTS = "snapshot/"  # the namespaces of policies' memories, which are always frozen


@dataclass(frozen=True)
class Hit:
    """An entry that a search found.

    `kind` is `note`, `lesson` or `example`. `score` ranks the hits of one search, from 1 down.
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

    `embedder` is a model's name or folder, `"multilingual"`, `"none"`, or an object with `name` and
    `embed(text)`. What is left out comes from the environment.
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
        self._has_searched = False
        self._database = Database(located(os.fspath(store or settings.store)))
        weakref.finalize(self, self._database.close)

    async def add(
        self,
        notes: Iterable[Mapping[str, Any] | str | Path] | Path,
        *,
        extract: bool | str | Model = False,
    ) -> list[str]:
        """Add notes, each `{"title": ..., "text": ...}`, and return their ids.

        A `Path` is read as `assay memory add` reads it, so it can be a PDF or a folder. Its notes
        replace those that the same file gave before. A long text becomes several. No model is
        called, unless `extract` is True or names one: then each new note costs a call, for triples
        that link it to others.
        """
        self._require_thawed()
        documents = await asyncio.to_thread(NewNotes.of, notes)
        await self._add(documents, extract)
        return list(documents.notes)

    async def teach(
        self, rows: Data, *, prompt: str | None = None, **reading: Unpack[ReadKeywords]
    ) -> list[str]:
        """Store each labelled row as a verified example, and return their ids. It calls no model.

            await memory.teach("tickets.csv", columns={"question": "text", "answer": "team"})

        `rows` and the keywords are as in `read_questions`. With a `prompt`, a row's own text is the
        columns that it shows. A row that was taught before with another answer gets the new one.
        """
        self._require_thawed()
        labelled = await asyncio.to_thread(examples_in, source_for(rows, prompt, reading))
        await self._teach(labelled)
        return [each.id for each in labelled]

    async def _add(
        self, documents: NewNotes, extract: bool | str | Model, progress: Progress = iter
    ) -> Counter[str]:
        """Counts the notes that were `added`, and the old ones that were `removed`."""
        self._require_thawed()
        known = await self._read(lambda it: {row.id for row in it.rows("id", documents.notes)})
        new = [each for each in documents.notes.values() if each.id not in known]
        for start in progress(range(0, len(new), AT_ONCE)):
            await self._add_new(new[start : start + AT_ONCE], extract)
        removed = await self._write(lambda it: places.move_to(it, documents.files, documents.notes))
        for warning in await self._read(lambda it: list(places.leftovers(it, documents))):
            logger.warning("%s", warning)
        return Counter(added=len(new), removed=removed)

    async def _add_new(self, new: list[Note], extract: bool | str | Model) -> None:
        if extract:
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

        await self._write(partial(store, await self._embed_all(new)))

    async def _teach(
        self, labelled: list[VerifiedExample], progress: Progress = iter
    ) -> Counter[str]:
        """Counts the examples that were `added`, and the outdated ones that were `removed`."""
        self._require_thawed()
        ids = [each.id for each in labelled]
        known = await self._read(lambda it: {row.id: row.embedder for row in it.rows("id", ids)})
        name, unread = self._embedder_name, 0
        new = [it for it in labelled if it.id not in known or (name and known[it.id] != name)]
        for start in progress(range(0, len(new), AT_ONCE)):
            items = await self._embed_all(new[start : start + AT_ONCE])
            unread += sum(each.vector is None for each in items)
            await self._write(partial(examples.store, items=items))
        outdates = partial(is_outdated, classes_of(labelled))
        dropped = await self._write(lambda it: examples.drop_outdated(it, labelled, outdates))
        given = {(examples.asks(each), each.answer) for each in labelled}
        changed = [each for each in dropped if (examples.asks(each), each.answer) not in given]
        await self._write(lambda it: learning.unlearn(it, changed, self._embed))
        warn_of_changes(labelled, changed)
        if unread and self._embedder:
            logger.warning(CANNOT_READ, name, count(unread, "example"))
        return Counter(added=len(labelled) - len(known), removed=len(dropped))

    async def search(
        self, query: str, k: int = 5, *, stages: Iterable[Stage] = STAGES
    ) -> list[Hit]:
        """The best `k` entries, best first. `stages`: `exact`, `bm25`, `vector` and `graph`."""
        require_text("The query", query, empty=True)
        require_integer("k", k)
        chosen: set[Any] = {stages} if isinstance(stages, str) else set(stages)
        if not chosen <= set(STAGES):
            raise UsageError(f"The stages are {', '.join(STAGES)}, not {sorted(chosen)}.")

        def find(opened: Namespace) -> list[Found]:
            others, similar = self._find(query, k, chosen, opened)
            return sorted([*others, *islice(similar, k)], key=lambda each: -each.score)[:k]

        found = await self._read(find)
        return [
            Hit(e.id, e.kind, e.title, e.text, each.score, each.stage)
            for each in found
            for e in [each.entry]
        ]

    async def entries(self, kind: str | None = None, limit: int | None = None) -> list[Entry]:
        """The notes, lessons and examples, or those of one `kind`, oldest first."""
        rows = await self._read(lambda opened: list(islice(opened.scan(kind=kind), limit)))
        return [ENTRY.validate_python(row.data) for row in rows]

    async def get(self, id: str) -> Entry:
        """An entry, by its id or the start of that."""
        return ENTRY.validate_python((await self._read(partial(self._row, id))).data)

    async def forget(self, *ids: str | Path) -> None:
        """Remove entries, or for a `Path` the notes of that file. If one is not there, none is."""

        def remove(opened: Namespace) -> None:
            for file in (each for each in ids if isinstance(each, Path)):
                places.forget(opened, place_of(file.expanduser()))
            rows = [self._row(each, opened) for each in ids if not isinstance(each, Path)]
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
        for kind, _, size in census:
            kinds[kind] += size
        return {
            "store": self._database.name,
            "namespace": self.namespace,
            "namespaces": await asyncio.to_thread(namespace_names, self._database),
            "frozen": self.frozen,
            "notes": kinds["note"],
            "lessons": kinds["lesson"],
            "examples": kinds["example"],
            "embedder": name,
            "embedded": sum(size for _, made_by, size in census if name and made_by == name),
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

    async def _recall(self, query: Query, kind: Kind, chance: random.Random) -> Recalled:
        def choose(opened: Namespace) -> Recalled:
            found, similar = self._find(query.text, recall.SEARCHED, set(STAGES), opened)
            knowledge = Knowledge(kind, _tallies(opened))
            trial = None if self.frozen else chance
            return recall.recalled(query, found, similar, knowledge, trial)

        return replace(await self._read(choose), namespace=self.namespace)

    async def _learn(self, case: Case, label: Label, lesson: Lesson | None) -> str | None:
        await self._embed_all([lesson] if lesson else [])  # any download happens outside the lock
        return await self._write(
            lambda opened: learning.learn(opened, case, label, lesson, self._embed)
        )

    async def _keep_verdict(self, case: Case, label: Label) -> str | None:
        await asyncio.to_thread(self._vector, case.question)  # any download, outside the lock
        return await self._write(lambda it: learning.keep_verdict(it, case, label, self._embed))

    def _find(
        self, query: str, k: int, stages: set[Stage], opened: Namespace
    ) -> tuple[list[Found], Iterator[Found]]:
        """The best notes and lessons, and the examples from the nearest on."""
        query, name = masked(query)[:MAX_QUERY_CHARS], self._embedder_name
        vector = (
            self._vector(query) if "vector" in stages and opened.size and query.strip() else None
        )
        if vector is not None and not self._has_searched:
            self._has_searched = True
            if others := {made_by for _, made_by, _ in opened.census()} - {name, None}:
                logger.warning(OTHER_VECTORS, self.namespace, min(map(str, others)), name)
        similar = Search(opened, query, examples=True).similar(stages, name, vector)
        return Search(opened, query).run(k, stages, name, vector), similar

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

        return await asyncio.to_thread(self._database.repeating, run)

    async def _write(self, work: Callable[[Namespace], T]) -> T:
        self._require_thawed()
        return await self._read(work, write=True)

    def _require_thawed(self) -> None:
        if self.frozen:
            raise UsageError(f"The memory {self.namespace} is frozen, so it cannot be changed.")


def _tallies(opened: Namespace) -> dict[str, dict[str, float]]:
    return opened.tallies(list(map(subject_of, KINDS)))
