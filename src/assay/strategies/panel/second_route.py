"""Weigh answers by blind calculations. An answer is confirmed when two routes reach it.

A model that is shown two solutions mostly repeats the first. So every answer here is made without
sight of the others. Two calculations often share a misreading, so together they are one vote.
"""

from dataclasses import dataclass, field, replace

from assay.answers.choose import answer_type
from assay.answers.short import sort_of
from assay.confidence.clusters import Cluster, Clusters
from assay.core.prompt import Prompt
from assay.core.task import Attempt
from assay.kernel.scope import Meter, current_scope
from assay.parts.attempt_log import AttemptLog
from assay.parts.routes import RoundingComparer, Route, by_second_route
from assay.strategies.panel.evidence import sums_view, tokens_of
from assay.strategies.panel.support import Standing, StudentTurn, Weighing
from assay.strategies.panel.view import View, finding_of

JUSTIFIED = Prompt(
    "panel.calculation",
    """{question}

Solve this as a Python calculation, with no functions or loops. Before each step, write a comment \
that says what the question tells us about it. Print only the final answer. Reply with the code \
alone.""",
    since=2,
)
CONFIRMED = 2  # votes


@dataclass
class _Backing:
    """The replies that reach one answer. Those that are `unsound` have a wrong sum."""

    worked: list[Attempt] = field(default_factory=list)
    calculated: list[Attempt] = field(default_factory=list)
    unsound: list[Attempt] = field(default_factory=list)

    @property
    def replies(self) -> list[Attempt]:
        """A wrong sum does not count against an answer that a calculation reaches too."""
        unsound = self.unsound if self.calculated else []
        return [*self.worked, *self.calculated, *unsound]

    @property
    def votes(self) -> int:
        is_calculated = bool(self.calculated)
        return (len(self.worked) or bool(self.unsound and is_calculated)) + is_calculated

    @property
    def answer(self) -> Attempt:
        return [*self.replies, *self.unsound][0]


class ByRoutes:
    """Support from a second route, or in the `other` way for an answer that it cannot give.

    With no other way, blind answers vote. With `analyses`, the logic analyst takes part.
    """

    def __init__(
        self, attempts: AttemptLog, other: Weighing | None, route: Route, analyses: bool
    ) -> None:
        self._attempts, self._other, self._route, self._analyses = attempts, other, route, analyses
        self._answers = answer_type(attempts.task)
        self._clusters = Clusters(RoundingComparer(self._answers))
        self._backings: dict[int, _Backing] = {}
        self._has_begun, self._is_in_use, self._replies = False, False, 0

    async def weigh(self, turn: StudentTurn, before: Standing | None) -> Standing:
        is_first, self._has_begun = not self._has_begun, True
        self._is_in_use |= is_first and self._can_check(turn.answer)
        if self._other and not self._is_in_use:
            return await self._other.weigh(turn, before)
        own = await self._add_worked(turn)
        if is_first and self._is_in_use:
            await self._calculate("heuristic-solver", turn, own)
            if self._analyses and not (own and (own.calculated or own.unsound)):
                await self._calculate("logic-analyst", turn, own, JUSTIFIED)
        nothing = _Backing(unsound=[turn.answer])
        best = max(
            self._backings.values(), key=lambda it: (it.votes, bool(it.worked)), default=nothing
        )
        is_met = best.votes >= CONFIRMED
        has_result = any(each.calculated for each in self._backings.values())
        return Standing(
            answer=best.answer,
            confidence=self._share_of(best),
            source="evidence",
            latest_confidence=self._share_of(own or nothing),
            latest_stands=best is (own or nothing),
            finding=finding_of(is_met and bool(best.calculated)) if has_result else None,
            settled=None if not is_met else "confirmed" if best.calculated else "repeated",
        )

    def _share_of(self, backing: _Backing) -> float | None:
        """One reply has none to agree with."""
        return len(backing.replies) / self._replies if self._replies > 1 else None

    def _can_check(self, answer: Attempt) -> bool:
        """A calculation gives only numbers."""
        reading = self._answers.read(answer.text)
        return self._route == "program" or reading.found != "value" or sort_of(reading) == "number"

    async def _add_worked(self, turn: StudentTurn) -> _Backing | None:
        """To repeat an answer that it was shown is no second vote."""
        if (backing := await self._backing_of(turn.answer)) is None:
            return None
        if self._analyses and any(each.finding for each in sums_view(turn.answer)):
            backing.unsound.append(turn.answer)
        elif turn.is_blind or not backing.worked:
            backing.worked.append(turn.answer)
        return backing

    async def _calculate(
        self, expert: str, turn: StudentTurn, own: _Backing | None, prompt: Prompt | None = None
    ) -> None:
        attempts, scope, meter = self._attempts, current_scope("panel"), Meter()
        with scope.nested(meters=(*scope.meters, meter)):
            made = await by_second_route(
                attempts, self._route, turn.model, turn.answer.round, prompt
            )
        view = View(expert, "", tokens=tokens_of(meter), basis=self._route)
        if made is None or (backing := await self._backing_of(made)) is None:
            view = replace(view, error=attempts.history[-1].error or "Its result is no answer.")
        else:
            backing.calculated.append(made)
            text = f"A {self._route}, written without sight of the answer:\n{made.text}"
            view = replace(view, text=text, finding=finding_of(backing is own))
        turn.evidence.append(view)

    async def _backing_of(self, answer: Attempt) -> _Backing | None:
        self._replies += 1
        ballot = await self._answers.ballot(answer.text)
        if ballot is None or ballot.found != "value":
            return None
        cluster: Cluster = await self._clusters.add(ballot)
        return self._backings.setdefault(cluster.members[0], _Backing())
