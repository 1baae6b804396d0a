"""A vote on records, field by field. Both functions are pure, and take JSON data."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cmp_to_key
from itertools import pairwise
from statistics import fmean
from typing import Any

from assay.answers.record.align import Slot, align, essence
from assay.answers.record.shape import WHOLE, Shape, path_to

_ELSEWHERE = object()  # in place of a field, for a sample that lacks what holds it


@dataclass(frozen=True, slots=True)
class FieldVotes:
    """The samples that have a field's value, and those that have its strongest rival."""

    votes: int
    against: int

    @property
    def margin(self) -> int:
        return self.votes - self.against


def merged(samples: Sequence[Any], shape: Shape) -> Any:
    """Each field's commonest value, and the items that most lists have. A tie goes to the first."""
    sorts = [_sort(each, shape) for each in samples]
    commonest = Counter(sorts).most_common(1)[0][0]
    alike = [each for each, sort in zip(samples, sorts, strict=True) if sort == commonest]
    if isinstance(alike[0], dict):
        return _merged_object(alike, shape)
    return _merged_list(alike, shape) if isinstance(alike[0], list) else alike[0]


def support(record: Any, samples: Sequence[Any], shape: Shape) -> dict[str, FieldVotes]:
    """For each field by its path. A list's own is for its items and their order."""
    return {path or WHOLE: found for path, found in _support(record, samples, shape, "")}


def nearest(samples: Sequence[Any], shape: Shape) -> int:
    """The index of the sample whose fields the others agree with most."""
    distinct: dict[Hashable, int] = {}
    for index, each in enumerate(samples):
        distinct.setdefault(essence(each, shape), index)

    def agreement(index: int) -> float:
        return fmean([it.votes for it in support(samples[index], samples, shape).values()])

    return max(distinct.values(), key=agreement)


def _sort(value: Any, shape: Shape) -> Hashable:
    """Objects vote together to be an object, and lists to be a list."""
    if value is _ELSEWHERE or isinstance(value, dict | list):
        return type(value).__name__
    return essence(value, shape)


def _merged_object(samples: list[dict[str, Any]], shape: Shape) -> dict[str, Any]:
    names = dict.fromkeys(name for each in samples for name in each)
    voted = {
        name: merged([shape.value_in(each, name) for each in samples], shape.child(name))
        for name in names
        if not shape.child(name).is_free_text
    }

    def agreement(sample: dict[str, Any]) -> int:
        return sum(
            essence(shape.value_in(sample, name), child) == essence(value, child)
            for name, value in voted.items()
            for child in [shape.child(name)]
        )

    def is_written(name: str) -> bool:
        """A null or a default is left out, if most samples leave it out."""
        said = voted[name] != shape.child(name).default
        return said or 2 * sum(name in each for each in samples) >= len(samples)

    closest = max(samples, key=agreement)  # free text should tell of the values beside it
    record = {
        name: voted[name] if name in voted else closest[name]
        for name in names
        if (is_written(name) if name in voted else name in closest)
    }
    # With no fields in the schema, samples may name theirs differently, and each lose its vote.
    filled = [sum(it is not None for it in each.values()) for each in (record, *samples)]
    return closest if not shape.declared and filled[0] < min(filled[1:]) else record


def _merged_list(samples: list[list[Any]], shape: Shape) -> list[Any]:
    def order(first: Slot, second: Slot) -> int:
        both = first.keys() & second.keys()
        later = sum(1 if first[n] > second[n] else -1 for n in both)
        if not both:
            return min(first.values()) - min(second.values())
        return later or first[min(both)] - second[min(both)]

    kept = [it for it in align(samples, shape) if 2 * len(it) + (0 in it) > len(samples)]
    if not kept and all(samples):  # they agree on nothing, but for that there is something
        return samples[0]
    return [
        merged([samples[n][at] for n, at in sorted(slot.items())], shape.item())
        for slot in sorted(kept, key=cmp_to_key(order))
    ]


def _support(
    value: Any, samples: Sequence[Any], shape: Shape, path: str
) -> Iterator[tuple[str, FieldVotes]]:
    if isinstance(value, list):
        yield from _list_support(value, samples, shape, path)
        return
    names = _voted_names(value, samples, shape) if isinstance(value, dict) else []
    for name in names:
        own = [shape.value_in(it, name) if isinstance(it, dict) else _ELSEWHERE for it in samples]
        yield from _support(
            shape.value_in(value, name), own, shape.child(name), path_to(path, name)
        )
    if not names:
        votes = Counter(_sort(each, shape) for each in samples)
        yield path, FieldVotes(votes.pop(_sort(value, shape), 0), max(votes.values(), default=0))


def _voted_names(record: dict[str, Any], samples: Sequence[Any], shape: Shape) -> list[str]:
    """Leaving a field out is a choice too, unless the schema never asked for it."""
    theirs = [name for each in samples if isinstance(each, dict) for name in each]
    wanted = [name for name in theirs if name in shape.declared or not shape.has_fixed_fields]
    return [it for it in dict.fromkeys([*record, *wanted]) if not shape.child(it).is_free_text]


def _list_support(
    items: list[Any], samples: Sequence[Any], shape: Shape, path: str
) -> Iterator[tuple[str, FieldVotes]]:
    lists = [items, *(each for each in samples if isinstance(each, list))]
    slots, others = align(lists, shape), len(lists) - 1
    own = sorted((each for each in slots if 0 in each), key=lambda each: each[0])
    having_more = {number for each in slots if 0 not in each for number in each}
    votes = [others - len(having_more), *(len(each) - 1 for each in own)]
    for first, second in () if shape.is_unordered else pairwise(own):
        votes.append(others - sum(first[n] > second[n] for n in first.keys() & second.keys()))
    yield path, FieldVotes(min(votes), len(samples) - min(votes))
    for slot in own:
        theirs = [lists[n][at] for n, at in slot.items() if n]
        theirs += [_ELSEWHERE] * (len(samples) - len(theirs))
        yield from _support(items[slot[0]], theirs, shape.item(), path_to(path, slot[0]))
