"""From graded answers to the figures for each arm and each pair.

The question is the unit: its repeats, and rows that ask the same, are averaged first.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from statistics import fmean, median

from assay.answers.record.shape import in_any_item
from assay.data.gold import gold_text
from assay.data.question import Question, content_of
from assay.evaluation.arms import Pairing, RunningArm
from assay.evaluation.figures import ArmResult, Change, GradedAnswer, PairResult, QuestionResult
from assay.evaluation.grader import Mark
from assay.evaluation.matching import cost_in, unit_for
from assay.evaluation.rounds import rounds_of
from assay.evaluation.runner import Asking, ComparisonRecord
from assay.evaluation.statistics import (
    ALPHA,
    could_be_decided,
    decide,
    interval_between,
    questions_needed,
)
from assay.jobs.trial import Trial
from assay.verifiers import Preference

# A judge that contradicts itself more often than this makes ties that show no equivalence.
MOST_FLIPS = 0.25
_POINTS = {"first": 1, "tie": 0, "second": -1}


class Summary:
    """Works out the figures for each arm, pair and question from a comparison's record."""

    def __init__(
        self, record: ComparisonRecord, questions: Mapping[str, Question], judged: bool
    ) -> None:
        self._record, self._questions, self._judged = record, questions, judged
        order = {key: place for place, key in enumerate(questions)}
        self._askings = sorted(record.graded, key=lambda asking: (order[asking[0]], asking[1]))
        self.unit = unit_for(record.usage(each, self._askings) for each in record.arms)

    def arm(self, arm: RunningArm) -> ArmResult:
        trials = [self._trial(asking, arm) for asking in self._askings]
        marks = {asking: self._mark(asking, arm) for asking in self._askings}
        scores = self._by_question({asking: mark.score for asking, mark in marks.items()})
        at_best = self._by_question({asking: mark.at_best for asking, mark in marks.items()})
        failures = Counter(each.failure for each in trials)
        unread = sum(mark.unread for mark in marks.values())
        withheld = [
            self._record.marks[asking, arm.prompt, it.outcome.answer].score
            for asking, it in zip(self._askings, trials, strict=True)
            if it.outcome.status == "abstained"
        ]
        given = [
            mark
            for mark, it in zip(marks.values(), trials, strict=True)
            if not (it.failure or mark.unread or it.outcome.status == "abstained")
        ]
        rounds, overall = ({}, None) if self._judged else self._changes(arm)
        return ArmResult(
            name=arm.name,
            role=arm.role,
            models=[each.name for each in arm.models],
            n=len(scores),
            score=_mean(scores),
            interval=interval_between(scores, at_best, 0, ALPHA),
            usage=self._record.usage(arm, self._askings),
            cost=self._cost(arm),
            latency=median(each.seconds for each in trials),
            answers=len(trials),
            wrong=sum(mark.is_wrong for mark in given),
            errors=failures["error"],
            cut_off=failures["cut_off"],
            unread=unread,
            abstained=len(withheld),
            right_guesses=withheld.count(1),
            judge_failures=sum(mark.score is None for mark in marks.values()),
            cut_off_replies=sum(each.cut_off for each in trials),
            characters=self._length(arm),
            rounds=rounds,
            overall=overall,
            undecided=sum(mark.doubt > 0 and not mark.is_wrong for mark in given),
            best_case=_mean(at_best),
            fields=self._fields(arm),
        )

    def pair(self, pairing: Pairing, margin: float) -> PairResult:
        """The intervals of all pairs hold together (Bonferroni)."""
        arm, baseline, alpha = pairing.arm, pairing.baseline, ALPHA / len(self._record.pairings)
        gaps: dict[Asking, float | None] = {}
        for asking in self._askings:
            first, second = (self._mark(asking, each).score for each in (arm, baseline))
            gaps[asking] = None if first is None or second is None else first - second
        measured, flips = gaps, 0
        if self._judged:
            preferred = {asking: self._preference(asking, pairing) for asking in self._askings}
            measured = {
                asking: _POINTS[it.winner] if it else None for asking, it in preferred.items()
            }
            flips = sum(each.flipped for each in preferred.values() if each)
        failures = sum(each is None for each in measured.values())
        differences = self._by_question(measured)
        least, most = (self._at_extreme(pairing, measured, sign) for sign in (-1, 1))
        bounds = interval_between(least, most, -1, alpha)
        erratic = flips > MOST_FLIPS * (len(measured) - failures)
        margin = 0 if erratic else margin
        verdict = decide(bounds, margin)
        in_doubt = (
            verdict == "undecided"
            and least != most
            and could_be_decided(least, most, margin, alpha)
        )
        wins, losses = (sum(sign * each > 1e-9 for each in differences) for sign in (1, -1))
        return PairResult(
            arm=arm.name,
            baseline=baseline.name,
            matched=pairing.matched,
            n=len(differences),
            difference=_mean(differences),
            interval=bounds,
            verdict=verdict,
            wins=wins,
            losses=losses,
            ties=len(differences) - wins - losses,
            net=10 * _mean(self._by_question(gaps)),
            cost_ratio=_ratio(self._cost(arm), self._cost(baseline)),
            length_ratio=_ratio(self._length(arm), self._length(baseline)),
            flips=flips,
            judge_failures=failures,
            questions_needed=(
                questions_needed(differences, margin, alpha)
                if verdict == "undecided" and not in_doubt
                else None
            ),
            in_doubt=in_doubt,
        )

    def questions(self) -> list[QuestionResult]:
        results: dict[str, QuestionResult] = {}
        for asking in self._askings:
            asked = self._questions[asking[0]]
            new = QuestionResult(
                id=asked.id,
                question=asked.question,
                gold=gold_text(asked.answer) or None,
                answers=[],
            )
            answers = results.setdefault(asking[0], new).answers
            answers += (self._graded(asking, each) for each in self._record.arms)
        return list(results.values())

    def _graded(self, asking: Asking, arm: RunningArm) -> GradedAnswer:
        outcome, mark = self._trial(asking, arm).outcome, self._mark(asking, arm)
        return GradedAnswer(
            arm=arm.name,
            answer=outcome.answer,
            short_answer=outcome.short_answer,
            score=mark.score,
            note=mark.note,
            run_id=outcome.run_id,
            undecided=mark.doubt > 0,
            fields=dict(mark.fields),
        )

    def _trial(self, asking: Asking, arm: RunningArm) -> Trial:
        return self._record.trials[asking, arm.name]

    def _mark(self, asking: Asking, arm: RunningArm) -> Mark:
        trial = self._trial(asking, arm)
        if trial.failure:
            return Mark(0.0, trial.error or "", doubt=float(trial.outage))
        if trial.outcome.status == "abstained":
            return Mark(0.0, "It abstained. This is its best guess.")
        return self._record.marks[asking, arm.prompt, trial.outcome.answer]

    def _at_extreme(
        self, pairing: Pairing, measured: Mapping[Asking, float | None], sign: int
    ) -> list[float]:
        """The differences, if all that is undecided went for the arm (1) or against it (-1).

        An answer that both gave is right for both or for neither.
        """
        found = dict(measured)
        for asking, gap in measured.items():
            marks = [self._mark(asking, each) for each in (pairing.baseline, pairing.arm)]
            readings = {each.reading and each.reading.identity for each in marks}
            if gap is None or (len(readings) == 1 and None not in readings):
                continue
            if self._judged:  # an answer that an outage took could have won or lost
                found[asking] = sign if any(each.doubt for each in marks) else gap
            else:
                found[asking] = gap + sign * marks[sign > 0].doubt
        return self._by_question(found)

    def _fields(self, arm: RunningArm) -> dict[str, float]:
        """Among the answers that it gave. The items of a list count together."""
        results = defaultdict(list)
        for asking in self._askings:
            for path, right in self._mark(asking, arm).fields.items():
                results[in_any_item(path)].append(bool(right))
        return {path: fmean(each) for path, each in results.items()}

    def _preference(self, asking: Asking, pairing: Pairing) -> Preference | None:
        """Any answer beats none."""
        arm, baseline = self._trial(asking, pairing.arm), self._trial(asking, pairing.baseline)
        none = [bool(it.failure) or it.outcome.status == "abstained" for it in (arm, baseline)]
        if any(none):
            return Preference("tie" if all(none) else "second" if none[0] else "first", False)
        return self._record.preferences[asking, arm.outcome.answer, baseline.outcome.answer]

    def _by_question(self, values: Mapping[Asking, float | None]) -> list[float]:
        groups = defaultdict(list)
        for (key, _), value in values.items():
            if value is not None:
                groups[content_of(self._questions[key])].append(value)
        return list(map(fmean, groups.values()))

    def _cost(self, arm: RunningArm) -> float:
        """An answer that an outage took does not make the arm cheap."""
        served = [it for it in self._askings if not self._trial(it, arm).outage] or self._askings
        return cost_in(self.unit, self._record.usage(arm, served)) / len(served)

    def _length(self, arm: RunningArm) -> float:
        trials = (self._trial(asking, arm) for asking in self._askings)
        return _mean([len(each.outcome.answer) for each in trials if not each.failure])

    def _changes(self, arm: RunningArm) -> tuple[dict[int, Change], Change | None]:
        steps, whole, worked = defaultdict(list), [], False
        for asking in self._askings:
            trial = self._trial(asking, arm)
            failed = {
                it.text for it in trial.outcome.history if it.verdict is not None and not it.verdict
            }
            marks = (
                (text, self._record.marks[asking, arm.prompt, text])
                for text in rounds_of(trial.outcome)
            )
            scores = [mark.score if text in failed else mark.firm_score for text, mark in marks]
            for number, step in enumerate(pairwise(scores), 2):
                steps[number].append(step)
            if trial.outcome.status != "abstained":
                whole += [(first, self._mark(asking, arm).firm_score) for first in scores[:1]]
            worked |= len(trial.outcome.history) > 1
        rounds = {number: _change(steps[number]) for number in sorted(steps)}
        return rounds, _change(whole) if worked and whole else None


def _change(steps: Iterable[tuple[float | None, float | None]]) -> Change:
    gains = [after - before for before, after in steps if before is not None and after is not None]
    return Change(len(gains), sum(each > 0 for each in gains), sum(each < 0 for each in gains))


def _mean(values: list[float]) -> float:
    return fmean(values) if values else 0.0


def _ratio(top: float, bottom: float) -> float | None:
    return top / bottom if top and bottom else None
