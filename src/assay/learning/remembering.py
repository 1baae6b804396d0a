"""Memory around a strategy: recall before it, and learn after it if the answer was verified."""

from dataclasses import replace
from typing import Any, Literal, get_args

from pydantic import TypeAdapter

from assay.answers.choose import answer_type, without_key
from assay.answers.label import LabelAnswer
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.file_message import files_in
from assay.core.keys import masked_data
from assay.core.task import Outcome, Recalled, Task
from assay.data.gold import listed_in
from assay.kernel.scope import Scope
from assay.kernel.step import chance_for, journaled
from assay.learning.memory import Memory
from assay.memory.case import Case, Label, kept
from assay.memory.knowledge import subject_of
from assay.memory.lessons import distil, lesson_from
from assay.memory.near_examples import EXAMPLES
from assay.memory.query import Query
from assay.parts.attempts import has_own_check
from assay.parts.spec import ChosenStrategy
from assay.runtime.settings import Settings
from assay.store.database import Database, open_database
from assay.store.namespace import Counts, open_namespace
from assay.strategies.registry import STRATEGIES

Mode = Literal["auto", "on", "off", "frozen"]

_RECALLED = TypeAdapter(Recalled)


def mode_of(choice: Any) -> Memory | Mode | None:
    """The `memory` argument. None leaves it to the settings."""
    mode: Any = {True: "on", False: "off"}[choice] if isinstance(choice, bool) else choice or None
    if not isinstance(mode, Memory | None) and mode not in get_args(Mode):
        raise UsageError(f'memory is True, False, "frozen" or a Memory, not {choice!r}.')
    return mode  # type: ignore[no-any-return]


def open_memory(
    choice: Memory | Mode | None, settings: Settings, unasked: str = "off"
) -> Memory | Literal["off", "auto"]:
    """`unasked` is what a strategy gets with `auto`, which is left if that is only `records`."""
    mode = choice or settings.memory
    if isinstance(mode, Memory) or mode == "off":
        return mode
    if mode == "auto" and unasked != "on":
        return "auto" if unasked == "records" else "off"
    return memory_of(settings.model_copy(update={"memory": mode}))


def memory_of(settings: Settings, namespace: str | None = None) -> Memory:
    return Memory(
        settings.namespace if namespace is None else namespace,
        frozen=settings.memory == "frozen",
        embedder=settings.embedder,
        store=settings.store,
    )


async def with_recall(scope: Scope, memory: Memory, task: Task, examples: int | None) -> Task:
    """A journaled step, since memory changes between a crash and its resume.

    A job reads a frozen memory as it is now, so that it never reports on notes that are gone.
    """
    asked: list[Any] = [memory.namespace, task.kind, digest_of(task.question)]
    asked += [] if examples is None else [{"examples": examples}]
    query = _query(scope, task, EXAMPLES if examples is None else examples)

    now: dict[str, Any] = {}

    async def recall() -> dict[str, Any]:
        chance = chance_for(scope, asked)
        return now or _RECALLED.dump_python(
            await memory._recall(query, task.kind, chance), mode="json"
        )

    if memory.frozen and scope.run.job:
        now = masked_data(await recall())
    found = await journaled(scope, "recall", asked, recall)
    if now and (found["text"], found.get("passages", now["passages"])) != (
        shown := (now["text"], now["passages"])
    ):
        found = await journaled(scope, "recall", [*asked, digest_of(*shown)], recall)
    return replace(task, recalled=_RECALLED.validate_python(found))


def _query(scope: Scope, task: Task, examples: int) -> Query:
    answers, is_typed = without_key(answer_type(task)), bool(task.labels or task.schema)

    def answer_for(gold: str) -> str | None:
        """Of several accepted answers, the first."""
        accepted = [gold] if task.schema else listed_in(gold, records=False) or [gold]
        fitting = (it for it in accepted if not is_typed or not answers.problem_with(it))
        first = next(fitting, None)
        return answers.named(first) if first and isinstance(answers, LabelAnswer) else first

    return Query(
        question=task.question,
        text=task._own.text if task._revision > 1 else task.question,
        template=task._own.template,
        files=_files(scope),
        examples=examples,
        answer_for=answer_for,
        is_typed=is_typed,
        under_test=bool(scope.run.job) and scope.run.header.meta["name"] in ("compare", "tune"),
    )


async def with_records(settings: Settings, task: Task) -> Task:
    """The meta-knowledge alone, for `auto`, which journals what it makes of it."""

    def read(database: Database) -> Counts:
        with open_namespace(database, settings.namespace) as opened:
            return opened.tallies([subject_of(task.kind)])

    with open_database(settings.store) as database:
        tallies = await database.ask(read, database)
    return replace(task, recalled=Recalled(tallies=tallies))


def file_case(scope: Scope, task: Task, strategy: ChosenStrategy, outcome: Outcome) -> Case:
    """Journal what was answered, for `feedback`. A resume that gets further files it again."""
    slot, name = (
        scope.run.replay.claim(scope.path, "case", [task.question, task.kind]),
        strategy.name,
    )
    if not strategy.built_in:  # its results must not go on the record of a built-in namesake
        name += " (own)" * (name in STRATEGIES.built_in)
        outcome = replace(outcome, details={})
    case = Case.of(digest_of(scope.run.header.id, slot.key), task, name, outcome)
    case.files = _files(scope)
    if slot.result is None or Case.model_validate(slot.result.output) != case:
        whole = {"question": task._own.text, "answer": outcome.answer}  # a label needs all of them
        cut = {name: text for name, text in whole.items() if kept(text) != text}
        scope.run.journal.add(slot, "done", {}, input=cut or None, output=case.model_dump())
    return case


def _files(scope: Scope) -> tuple[str, ...]:
    """The digests of all that a model is shown here, those of earlier turns too."""
    return tuple(each.digest for each in (*files_in(scope.turns), *scope.files))


async def learn_from(
    scope: Scope, memory: Memory, task: Task, case: Case, outcome: Outcome
) -> None:
    """Only a verifier's word teaches. A record that fits, or a failure cut short, says nothing."""
    cut_short = outcome.stop_reason in ("budget", "provider_error")
    if (
        memory.frozen
        or not has_own_check(task)
        or not (outcome.status == "verified" or (outcome.status == "failed" and not cut_short))
    ):
        return
    label, lesson = Label(outcome.status == "verified"), None
    if mistake := case.mistake(label):
        lesson = lesson_from(case, *mistake, await distil(task, case, *mistake))

    async def write() -> dict[str, Any]:
        return {"correct": label.correct, "lesson": await memory._learn(case, label, lesson)}

    await journaled(scope, "learn", [memory.namespace, case.key, digest_of(case.answer)], write)
