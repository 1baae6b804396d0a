"""Pair today's rows with a stored comparison's: by what they ask, and never by where they stand.

A stored row has a `key`, made of the columns that its prompt showed. Today's rows get keys from
those same columns, so it does not matter what today's prompt says or shows.
"""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from assay.core.attached import contents_of
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.data.gold import gold_text
from assay.data.question import Question
from assay.data.row import ABSENT, look_up, shown_as
from assay.evaluation.baseline_file import StoredQuestion
from assay.evaluation.grading_terms import tests_digest

_SAME_GOLDS = 0.9  # with fewer, the ids are another table's, which numbers its rows in the same way
_DIFFERENT_IDS = 0.9
_MOST_COLUMNS = 50  # that are tried as a question's own


def own_key(question: Question) -> str:
    """Names what a row asks, in a way that is the same on every machine. Files go by content."""
    row = question._row
    return _key_of(question, row.shown.values() if row.wordings else [question.question])


def _key_of(question: Question, texts: Iterable[str]) -> str:
    return _key(texts, [*contents_of(question.files)])


def _key_showing(columns: Sequence[str], question: Question) -> str:
    """The key that it would have if a prompt showed these columns."""
    return _key_of(question, [_text_in(question, each) for each in columns])


@dataclass(frozen=True)
class RowPairs:
    """The stored row for each of today's that has one, and the rows that have none.

    Those that are `reworded` are among the `paired`, by their ids.
    """

    paired: dict[str, StoredQuestion]
    reworded: list[str]
    gold_changed: list[str]
    added: list[str]
    removed: list[StoredQuestion]


def pair_rows(
    stored: Sequence[StoredQuestion],
    columns: Sequence[str],
    questions: Mapping[str, Question],
    unprompted: Callable[[], Sequence[Question]] = tuple,
) -> RowPairs:
    """`columns` are those that the stored prompt showed. `unprompted` reads with no prompt."""
    before = [each.key or _key([each.question], []) for each in stored]
    known, now, most = set(before), dict[str, str](), -1
    for found in _ways_to_key(columns, list(questions.values()), unprompted):
        if (shared := len(known.intersection(found))) > most:
            now, most = dict(zip(questions, found, strict=True)), shared
        if 2 * most >= min(len(known), len(questions)):
            break
    has_tests = any(each.key for each in stored)  # earlier releases did not record them
    old_golds = [(_gold(each.gold), each.hidden_tests) for each in stored]
    golds = {
        row: (_gold(gold_text(each.answer)), tests_digest(each) if has_tests else None)
        for row, each in questions.items()
    }
    places: dict[str, int] = {}

    def match(old: Callable[[int], object], new: Callable[[str], object]) -> list[str]:
        """Stored rows that look alike were asked the same, so any of them will do."""
        waiting: dict[object, deque[int]] = defaultdict(deque)
        taken, rows = set(places.values()), []
        for at in (each for each in range(len(stored)) if each not in taken):
            waiting[old(at)].append(at)
        for row in [each for each in questions if each not in places]:
            if alike := waiting[new(row)]:
                places[row] = alike.popleft()
                rows.append(row)
        return rows

    old_ids, ids = [str(it.id) for it in stored], {k: str(it.id) for k, it in questions.items()}
    match(lambda at: (before[at], old_golds[at], old_ids[at]), lambda r: (now[r], golds[r], ids[r]))
    match(lambda at: (before[at], old_golds[at]), lambda row: (now[row], golds[row]))
    match(before.__getitem__, now.__getitem__)
    by_id = []
    if _are_names(old_ids, questions) and all(ids[r] == old_ids[at] for r, at in places.items()):
        taken = set(places.values())
        left = Counter(it for at, it in enumerate(old_ids) if at not in taken)
        left += Counter(it for row, it in ids.items() if row not in places)
        by_id = match(old_ids.__getitem__, lambda row: ids[row] if left[ids[row]] == 2 else None)
        agreeing = sum(golds[row] == old_golds[at] for row, at in places.items())
        if agreeing < _SAME_GOLDS * len(places):
            places, by_id = {row: places[row] for row in places.keys() - set(by_id)}, []
    same = {row for row, at in places.items() if golds[row] == old_golds[at]}
    taken = set(places.values())
    return RowPairs(
        paired={row: stored[places[row]] for row in questions if row in same},
        reworded=[row for row in by_id if row in same],
        gold_changed=[row for row in questions if row in places and row not in same],
        added=[row for row in questions if row not in places],
        removed=[each for at, each in enumerate(stored) if at not in taken],
    )


def _ways_to_key(
    columns: Sequence[str],
    questions: Sequence[Question],
    unprompted: Callable[[], Sequence[Question]],
) -> Iterator[list[str]]:
    """The likeliest first. The others allow for a renamed column, or a baseline with no prompt."""
    if columns:
        yield list(map(partial(_key_showing, columns), questions))
    yield list(map(own_key, questions))
    if not columns:
        yield [_key_of(each, [each.question]) for each in questions]
        if len(plain := unprompted()) == len(questions):
            yield list(map(own_key, plain))
    if len(columns) <= 1:
        for name in list(questions[0].cells)[:_MOST_COLUMNS]:
            yield list(map(partial(_key_showing, [name]), questions))


def _are_names(stored: Sequence[str], questions: Mapping[str, Question]) -> bool:
    """Whether ids stay with their rows: few repeat, and they do not count the rows off."""
    ids = [str(each.id) for each in questions.values()]
    numbers = [each._row.number for each in questions.values()]
    unique = all(len(set(each)) >= _DIFFERENT_IDS * len(each) for each in (stored, ids))
    return unique and not (_count_off(ids, numbers) or _count_off(stored, range(len(stored))))


def _count_off(ids: Sequence[str], places: Iterable[int]) -> bool:
    if not all(each.isdecimal() and len(each) < 20 for each in ids):
        return False
    return len({int(each) - place for each, place in zip(ids, places, strict=True)}) == 1


def _text_in(question: Question, column: str) -> str:
    if column in question._row.shown:
        return question._row.shown[column]
    with suppress(UsageError):
        if (value := look_up(question.cells, column)) is not ABSENT:
            return shown_as(column, value)
    return question.question if column == "question" else ""


def _key(texts: Iterable[str], files: list[str]) -> str:
    return digest_of(sorted(" ".join(each.split()) for each in texts), files)[:16]


def _gold(text: str | None) -> str:
    """The same for a record with other spacing, or with its fields in another order."""
    if text and text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return digest_of(json.loads(text))
    return " ".join((text or "").split())
