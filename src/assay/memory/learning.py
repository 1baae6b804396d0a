"""Write what a verified answer teaches. Teaching the same case again replaces what it taught."""

from collections.abc import Callable, Iterable

from assay.memory import index
from assay.memory.bandit import Record
from assay.memory.case import Case, Label
from assay.memory.entries import Entry, Lesson, VerifiedExample, searched_text
from assay.memory.examples import drop_outdated, example_from, store
from assay.memory.index import Embedded
from assay.memory.knowledge import counted, subject_of
from assay.memory.lessons import is_same_lesson, merged
from assay.memory.retrieval import Search
from assay.store.namespace import Counts, Namespace

LEAST_FAILURES = 3
_USED, _TAUGHT = "lesson:", "taught:"

Embed = Callable[[Entry], Embedded]


def learn(
    namespace: Namespace, case: Case, label: Label, lesson: Lesson | None, embed: Embed
) -> str | None:
    """Returns the id of the lesson that it added to, if any."""
    before, counts = namespace.experience(case.key), _counts(case, label)
    for taught in _lessons(namespace, _TAUGHT, before):
        _take_back(namespace, taught, case.key, embed)
    if lesson:
        near = Search(namespace, searched_text(lesson)).run(20, {"bm25"}, None, None)
        near += [
            found
            for cue in dict.fromkeys(filter(None, [case.own_text, case.question]))
            for found in Search(namespace, cue).run(20, {"exact"}, None, None)
        ]
        twins = (each.entry for each in near if isinstance(each.entry, Lesson))
        lesson = next((merged(old, lesson) for old in twins if is_same_lesson(old, lesson)), lesson)
        index.put(namespace, embed(lesson))
        counts[f"{_TAUGHT}{lesson.id}"] = {}
    namespace.record(case.key, counts)
    rescore(namespace, counts)
    return lesson.id if lesson else None


def keep_verdict(namespace: Namespace, case: Case, label: Label, embed: Embed) -> str | None:
    """Keep the answer that a person gave or approved as an example, and return its id.

    The examples of this question that the verdict contradicts are removed.
    """
    right = label.right or (case.answer if label.correct else "")
    question = case.own_text or case.question
    example = example_from(question, right, case.template, case.files, case=case.key)

    def outdates(old: VerifiedExample, _: VerifiedExample) -> bool:
        if not right:
            return old.case == case.key or case.same(old.answer, case.answer)
        is_typed = {"labels", "schema"} & case.typed.keys()
        return not (is_typed and case.answer_type.problem_with(old.answer))  # or it is another task

    dropped = drop_outdated(namespace, [example], outdates)
    unlearn(namespace, [it for it in dropped if it.answer != example.answer], embed)
    if right:
        store(namespace, [embed(example)])
    return example.id if right else None


def unlearn(namespace: Namespace, outdated: Iterable[VerifiedExample], embed: Embed) -> None:
    """Take back what the feedback behind these examples added to lessons."""
    for case in filter(None, (each.case for each in outdated)):
        for taught in _lessons(namespace, _TAUGHT, namespace.experience(case)):
            _take_back(namespace, taught, case, embed)


def rescore(namespace: Namespace, counts: Counts) -> None:
    """Bring the records of the lessons that these counts touch up to date."""
    for item in _lessons(namespace, _USED, counts):
        lesson = item.entry
        assert isinstance(lesson, Lesson)
        subjects = f"{_USED}{lesson.id}", subject_of(lesson.question_type)
        own, overall = namespace.tallies(subjects).values()
        used = Record(own.get("uses", 0), own.get("wins", 0))
        runs = overall.get("runs", 0)
        record = {
            "usage_count": round(used.tries),
            "successes": round(used.wins),
            "retired": does_harm(used, Record(runs, runs - overall.get("errors", 0))),
        }
        index.put(namespace, Embedded(lesson.model_copy(update=record), item.embedder, item.vector))


def does_harm(used: Record, overall: Record) -> bool:
    """Answers with the lesson keep failing, and succeed under half as often as those without."""
    wins = max(overall.wins - used.wins, 0)
    without = Record(max(overall.tries - used.tries, wins), wins)
    return used.tries - used.wins >= LEAST_FAILURES and used.success_rate < without.success_rate / 2


def _counts(case: Case, label: Label) -> Counts:
    once = Record(1, int(label.correct))
    own = {"runs": 1.0, "errors": 1.0 - once.wins, **counted("strategy", case.strategy, once)}
    if case.confidence is not None:
        own |= {"rated": 1.0, "confidence": case.confidence}
    if case.lessons or case.withheld:
        own |= counted("recall", "off" if case.withheld else "on", once)
    experts: dict[str, Record] = {}
    for tried in case.tries:
        if (right := case.was_right(tried, label)) is not None:
            for name, tokens in tried.advisers.items():
                experts[name] = experts.get(name, Record()) + Record(1, int(right), tokens)
    for name, record in experts.items():
        own |= counted("expert", name, record)
    used = {f"{_USED}{each}": {"uses": 1.0, "wins": float(once.wins)} for each in case.lessons}
    return {subject_of(case.kind): own, **used}


def _lessons(namespace: Namespace, prefix: str, counts: Counts) -> list[Embedded]:
    ids = [subject.removeprefix(prefix) for subject in counts if subject.startswith(prefix)]
    return [Embedded.of(row) for row in namespace.rows("id", ids) if row.kind == "lesson"]


def _take_back(namespace: Namespace, item: Embedded, case: str, embed: Embed) -> None:
    lesson = item.entry
    assert isinstance(lesson, Lesson)
    if examples := [each for each in lesson.examples if each.case != case]:
        index.put(namespace, embed(lesson.model_copy(update={"examples": examples})))
    else:
        index.remove(namespace, *namespace.rows("id", [lesson.id]))
