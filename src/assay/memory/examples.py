"""Store verified examples. None are merged, but a question's new answer replaces its old one."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from assay.core.digest import digest_of
from assay.core.keys import masked
from assay.memory import index, terms
from assay.memory.case import kept
from assay.memory.entries import VerifiedExample
from assay.memory.index import Embedded
from assay.memory.sameness import spelling
from assay.store.namespace import Namespace

# Whether an old example is outdated by a new one that has the same question.
Outdates = Callable[[VerifiedExample, VerifiedExample], bool]


def example_from(
    question: str, answer: str, template: str, files: tuple[str, ...], **origin: Any
) -> VerifiedExample:
    """Its id follows from its content, so teaching it twice stores it once."""
    question, answer, template = (masked(it.strip()) for it in (kept(question), answer, template))
    return VerifiedExample(
        id=digest_of("example", question, answer, template, files, origin)[:16],
        question=question,
        answer=answer,
        template=template,
        files=files,
        **origin,
    )


def asks(example: VerifiedExample) -> tuple[str, tuple[str, ...]]:
    return spelling(example.question), example.files


def store(namespace: Namespace, items: list[Embedded]) -> None:
    """In place of any with their ids, which have another embedder's vectors."""
    for row in namespace.rows("id", [each.entry.id for each in items]):
        index.remove(namespace, row)
    index.add(namespace, items)


def drop_outdated(
    namespace: Namespace, examples: Sequence[VerifiedExample], outdates: Outdates
) -> list[VerifiedExample]:
    """Remove, and return, the others that have one of these questions in the same task."""
    new, ids, dropped = defaultdict(list), {each.id for each in examples}, []
    for each in examples:
        new[asks(each)].append(each)
    cues = {terms.canonical(each.question) for each in examples}
    for row in index.rows_with(namespace, index.EXAMPLE + index.EXACT, cues):
        old = VerifiedExample.model_validate(row.data)
        rivals = (it for it in new[asks(old)] if len({old.template, it.template} - {""}) < 2)
        if old.id not in ids and any(outdates(old, each) for each in rivals):
            index.remove(namespace, row)
            dropped.append(old)
    return dropped


def keep_latest(namespace: Namespace, imported: Sequence[VerifiedExample]) -> None:
    """Of an imported example and one that was here, from the same column, the later stays."""

    def outdates(old: VerifiedExample, new: VerifiedExample) -> bool:
        return old.column == new.column and old.updated_at < new.updated_at

    drop_outdated(namespace, imported, outdates)
    ids, cues = {it.id for it in imported}, {terms.canonical(it.question) for it in imported}
    rows = index.rows_with(namespace, index.EXAMPLE + index.EXACT, cues)
    here = [VerifiedExample.model_validate(row.data) for row in rows if row.id not in ids]
    drop_outdated(namespace, here, outdates)
