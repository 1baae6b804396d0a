"""What a job is about to send, to be shown before it spends anything."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from assay.data.sources import Source
from assay.kernel.run import Run
from assay.parts.attempts import with_format
from assay.parts.poll import with_ending
from assay.parts.spec import ChosenStrategy
from assay.policy.cascade import PolicyStrategy
from assay.solving.problem import Problem
from assay.strategies.auto import fitting

_LISTED = 30
# The strategies whose first request is the question and the format of its answer.
_PLAIN = ("single", "repair", "best-of", "agentic", "self-refine", "ensemble")
_VOTING = ("vote", "sampling")


@dataclass(frozen=True)
class FirstPrompt:
    """The first row's prompt, by the rival with that `name`.

    If it is not `exact`, the strategy or its memory adds words of its own.
    """

    name: str
    system: str
    text: str
    files: list[str]
    exact: bool


@dataclass(frozen=True)
class Preview:
    """The first prompts of a job, the columns that nothing reads, and notes on the reading."""

    first_prompts: list[FirstPrompt] = field(default_factory=list)
    unused_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    templated: bool = False

    @property
    def unused(self) -> str:
        """As a sentence, which is empty if all are used."""
        names = self.unused_columns
        more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
        return f"Columns that the model does not see: {', '.join(names[:_LISTED])}{more}" * bool(
            names
        )


def preview_of(source: Source, problems: Mapping[str, Problem], run: Run) -> Preview:
    """`problems` has the first row's, by the name of each rival prompt."""
    strategy = next(iter(problems.values())).options.strategy
    return Preview(
        [_first_prompt(name, each, run) for name, each in problems.items()],
        source.use.unused,
        [*source.table.notes, *source.use.notes(), *_unlike_tuning(strategy, source)],
        bool(source.layout.templates) or source.is_folder,
    )


def _unlike_tuning(strategy: ChosenStrategy, source: Source) -> Iterator[str]:
    """A column may only have another name, so this is no refusal."""
    if isinstance(strategy, PolicyStrategy) and strategy.document.promise and source.use.rows:
        then, now = sorted(strategy.document.setup.additions), sorted(source.use.additions)
        if then != now:
            yield (
                f"In tuning, {' and '.join(then) or 'no column'} joined each question, and here "
                f"{' and '.join(now) or 'none'} does. The policy's promise is void unless they "
                "hold the same. See --column context= and --column criteria=."
            )


def _first_prompt(name: str, problem: Problem, run: Run) -> FirstPrompt:
    task, strategy = problem.cast(run), problem.options.strategy
    way = strategy.name if strategy.built_in else ""
    if isinstance(strategy, PolicyStrategy):
        way = "" if strategy.document.stages[0].strategy else "vote"
        task = with_ending(task)
    way = fitting(task)[0][0] if way == "auto" else way
    task = with_ending(task) if way in _VOTING else task
    recalls = not isinstance(problem.options.memory, str | None)
    exact = way in (*_PLAIN, *_VOTING) and not recalls
    return FirstPrompt(
        name,
        task.instructions,
        with_format(task, task.question),
        [each.name for each in task.files],
        exact,
    )
