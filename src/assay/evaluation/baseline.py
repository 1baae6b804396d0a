"""Set today's arms against an earlier comparison's stored answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import lcm

from assay.core.describe import count, one_line
from assay.core.errors import UsageError
from assay.data.question import Question, content_of
from assay.evaluation.arms import RunningArm
from assay.evaluation.baseline_file import StoredAnswer, StoredArm, StoredComparison
from assay.evaluation.figures import BaselineArm, BaselineResult, GradedAnswer, PairResult
from assay.evaluation.grading_terms import TERMS
from assay.evaluation.paired import (
    Gap,
    ScoredAnswer,
    by_default,
    by_question,
    judged_gap,
    mean,
    pair_result,
    ratio,
    scored_gap,
)
from assay.evaluation.row_pairs import RowPairs
from assay.evaluation.runner import Asking, ComparisonRecord, ComparisonRules
from assay.evaluation.statistics import ALPHA
from assay.evaluation.summary import Summary
from assay.jobs.job import Job
from assay.kernel.scope import current_scope
from assay.verifiers import Preference

_FEWEST_LOSSES = 6  # that can make a verdict of `worse`
_IDS_SHOWN = 5
_RENEW = "To start afresh, write a new baseline with today's data and options."


def require_comparable(
    stored: StoredComparison, title: str, grader: str, terms: Mapping[str, str]
) -> None:
    if stored.stopped:
        raise UsageError(
            f"The baseline ({title}) stopped before its end: {one_line(stored.stopped, 200)} "
            "Run it again to finish it."
        )
    if stored.grader != grader:
        raise UsageError(
            f"The baseline ({title}) has the grader {stored.grader}, and this comparison has "
            f"{grader}, so their scores cannot be compared. Use the same --grader. {_RENEW}"
        )
    for name in (each for each in terms if stored.grading.get(each, terms[each]) != terms[each]):
        raise UsageError(
            f"The baseline ({title}) was graded differently, so the scores cannot be compared. "
            f"What changed is {TERMS[name]}. {_RENEW}"
        )


def require_enough(rows: RowPairs, title: str, stored: int, now: int) -> None:
    """Half of the smaller set has to pair, and a handful must not speak for many."""
    paired = len(rows.paired)
    if 2 * paired < min(stored, now) or paired < min(_FEWEST_LOSSES, now / 2):
        raise UsageError(
            f"Too few rows pair with the baseline ({title}): {paired:,} of the {now:,} here and "
            f"the {stored:,} there. {len(rows.gold_changed):,} have another gold answer, and "
            f"{len(rows.added):,} are not in it. Is it a baseline for this data? {_RENEW}"
        )


def counterparts(
    stored: StoredComparison, title: str, names: Sequence[str], chosen: str | None
) -> dict[str, StoredArm]:
    """For each name: the `chosen` arm, or the one of that name, or the only one that was given."""
    arms = {each.name: each for each in stored.arms}
    given = {name: each for name, each in arms.items() if each.role == "given"}
    if chosen is not None and chosen not in arms:
        raise UsageError(f"The baseline ({title}) has no arm {chosen!r}. It has {_quoted(arms)}.")
    found = {}
    for name in names:
        if chosen is None and name not in given and len(given) != 1:
            raise UsageError(
                f"The baseline ({title}) has the arms {_quoted(given)}, and none is called "
                f"{name!r}. Say which to compare with: --baseline-arm NAME."
            )
        found[name] = arm = (
            arms[chosen] if chosen else given.get(name) or next(iter(given.values()))
        )
        if 2 * arm.errors > arm.answers or not arm.n:
            raise UsageError(
                f"In the baseline ({title}), most answers of {arm.name} were errors or were not "
                "graded, so anything would pass against it. Run it again."
            )
        if not all(any(it.arm == arm.name for it in each.answers) for each in stored.questions):
            raise UsageError(f"The baseline ({title}) lacks answers of {arm.name}. {_RENEW}")
    return found


@dataclass
class Baseline:
    """An earlier comparison, with its rows and arms paired with today's.

    If it `is_this_run`, the answers that today's arms reuse are its own. If it also
    `is_its_latest` result, today's must not replace it, or a failed gate would pass the next time.
    """

    stored: StoredComparison
    title: str
    questions: Mapping[str, Question]
    rows: RowPairs
    arms: Mapping[RunningArm, StoredArm]
    is_this_run: bool
    is_its_latest: bool
    _preferences: dict[tuple[Asking, str, str], Preference | None] = field(default_factory=dict)

    async def judge(self, job: Job, rules: ComparisonRules, record: ComparisonRecord) -> None:
        """Have the judge choose between each new answer and the stored one.

        It reads the baseline's question: by a broken prompt's own words, its answers may be better.
        """

        async def choose(asking: Asking) -> None:
            asked = self.rows.paired[asking[0]].question
            question = replace(self.questions[asking[0]], question=asked)

            async def script() -> None:
                files = rules.files_for(question)
                with current_scope("Grading").nested(meters=(record.grading,), files=files):
                    for arm in self.arms:
                        trial, old = record.trials[asking, arm.name], self._answer(asking, arm)
                        key = (asking, trial.outcome.answer, old.answer)
                        has_one = not trial.failure and trial.outcome.status != "abstained"
                        if has_one and _answered(old) and key not in self._preferences:
                            self._preferences[key] = await rules.grader.prefer(question, *key[1:])

            about = f"Grading against the baseline: {question.question}"
            await job.member(["baseline", *asking], about, script)

        await job.gather(choose, sorted(it for it in record.graded if it[0] in self.rows.paired))

    def pairs(
        self, summary: Summary, margin: float, judged: bool
    ) -> list[tuple[PairResult, list[Gap]]]:
        """Each arm's result, with its gaps. Their intervals hold together (Bonferroni)."""
        found = []
        for arm, old in self.arms.items():
            gaps = list((self._judged_gaps if judged else self._gaps)(summary, arm))
            pair = pair_result(arm.name, _named(old), gaps, margin, ALPHA / len(self.arms))
            same_unit = summary.unit == self.stored.cost_unit
            pair = replace(
                pair,
                earlier=True,
                cost_ratio=ratio(summary.cost(arm), old.cost) if same_unit else None,
                length_ratio=ratio(summary.length(arm), old.characters),
            )
            found.append((pair, gaps))
        return found

    def result(self, summary: Summary) -> BaselineResult:
        def ids(rows: Sequence[str]) -> list[str | int | None]:
            return [self.questions[each].id for each in rows]

        return BaselineResult(
            source=self.title,
            run_id=self.stored.run_id,
            tag=self.stored.tag,
            arms=[self._scores(summary, each) for each in self.arms],
            paired=len(self.rows.paired),
            reworded=ids(self.rows.reworded),
            gold_changed=ids(self.rows.gold_changed),
            added=ids(self.rows.added),
            removed=[each.id for each in self.rows.removed],
        )

    def answers(self, row: str) -> list[GradedAnswer]:
        """The stored ones that this row's were set against."""
        names = {each.name: _named(each) for each in self.arms.values()}
        return [
            GradedAnswer(
                arm=names[each.arm],
                answer=each.answer,
                short_answer=each.short_answer,
                score=each.score,
                note=each.note,
                run_id=each.run_id,
                undecided=each.undecided,
                doubt=each.known_doubt,
                status=each.known_status,
                trial=each.trial,
            )
            for each in (self.rows.paired[row].answers if row in self.rows.paired else ())
            if each.arm in names
        ]

    def cautions(self, result: BaselineResult, judged: bool) -> Iterator[str]:
        for ids, text in [
            (result.added, "Left out of the comparison with the baseline, as it lacks them"),
            (result.removed, "Left out of the comparison with the baseline, as only it has them"),
            (
                result.gold_changed,
                "Left out of the comparison with the baseline, as the gold changed",
            ),
            (result.reworded, "Paired with the baseline by id, as their text changed"),
        ]:
            if ids:
                shown = [one_line(str(each), 40) for each in ids[:_IDS_SHOWN]]
                listed = ", ".join(shown + ["..."] * (len(ids) > _IDS_SHOWN))
                yield f"{text}: {count(len(ids), 'row')} ({listed})."
        paired = self.rows.paired.items()
        if judged and any(self.questions[row].question != it.question for row, it in paired):
            yield "Against the baseline, the judge reads each question in the baseline's words."
        if self.is_this_run:
            yield (
                "The baseline comes from this same run, so a request that has not changed was not "
                "sent again. To test whether the model has changed, add --fresh."
            )

    def _stored(self, row: str, arm: RunningArm) -> list[StoredAnswer]:
        return [each for each in self.rows.paired[row].answers if each.arm == self.arms[arm].name]

    def _answer(self, asking: Asking, arm: RunningArm) -> StoredAnswer:
        stored = self._stored(asking[0], arm)
        return stored[asking[1] % len(stored)]

    def _question(self, row: str) -> tuple[str, str]:
        """Rows count once only if they repeat on both sides: a broken prompt may show nothing."""
        stored = self.rows.paired[row]
        return stored.key or stored.question, content_of(self.questions[row])

    def _rows(
        self, summary: Summary, arm: RunningArm
    ) -> Iterator[tuple[str, dict[Asking, GradedAnswer]]]:
        for row, askings in summary.askings_by_row().items():
            if row in self.rows.paired:
                yield row, {each: summary.graded(each, arm) for each in askings}

    def _gaps(self, summary: Summary, arm: RunningArm) -> Iterator[Gap]:
        """Every repeat on either side has the same weight, however many each side has."""
        for row, answers in self._rows(summary, arm):
            new = [_scored(each, each.doubt, each.status) for each in answers.values()]
            old = [_scored(it, it.known_doubt, it.known_status) for it in self._stored(row, arm)]
            question = self._question(row)
            for at in range(lcm(len(new), len(old))):
                yield scored_gap(row, question, new[at % len(new)], old[at % len(old)])

    def _judged_gaps(self, summary: Summary, arm: RunningArm) -> Iterator[Gap]:
        for row, answers in self._rows(summary, arm):
            for asking, new in answers.items():
                old = self._answer(asking, arm)
                preference = self._preferences.get((asking, new.answer, old.answer))
                if not all(answered := (new.status == "answered", _answered(old))):
                    preference = by_default(*answered)
                sides = ScoredAnswer(new.score, new.doubt), ScoredAnswer(old.score, old.known_doubt)
                yield judged_gap(row, self._question(row), *sides, preference)

    def _scores(self, summary: Summary, arm: RunningArm) -> BaselineArm:
        rows = [(row, self._question(row), it) for row, it in self._rows(summary, arm)]
        now = ((question, it.score) for _, question, each in rows for it in each.values())
        before = (
            (question, it.score) for row, question, _ in rows for it in self._stored(row, arm)
        )
        return BaselineArm(
            arm=arm.name,
            baseline=_named(self.arms[arm]),
            score=mean(by_question(now)),
            baseline_score=mean(by_question(before)),
            baseline_models=self.arms[arm].models,
        )


def _scored(answer: GradedAnswer | StoredAnswer, doubt: float, status: str) -> ScoredAnswer:
    short = None if answer.score is None else answer.short_answer
    said = " ".join((short or answer.answer).split())
    return ScoredAnswer(answer.score, doubt, said if status == "answered" else None)


def _answered(answer: StoredAnswer) -> bool:
    return answer.known_status == "answered"


def _named(arm: StoredArm) -> str:
    return f"{one_line(arm.name)} (baseline)"


def _quoted(arms: Mapping[str, StoredArm]) -> str:
    return ", ".join(map(repr, list(arms)[:20]))
