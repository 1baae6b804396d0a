"""From graded answers to the figures for each arm and each pair.

The question is the unit: its repeats, and rows that ask the same, are averaged first.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median

from assay.answers.record.shape import in_any_item
from assay.data.gold import gold_text
from assay.data.question import Question, content_of
from assay.evaluation.arms import SINGLE, Pairing, RunningArm
from assay.evaluation.class_labels import ClassLabels
from assay.evaluation.classes import Prediction, class_results
from assay.evaluation.figures import (
    ABSTAINED,
    AnswerStatus,
    ArmResult,
    Change,
    ClassResults,
    GradedAnswer,
    GroupScore,
    PairResult,
    QuestionResult,
)
from assay.evaluation.grader import Mark, Submission
from assay.evaluation.grading_terms import tests_digest
from assay.evaluation.matching import cost_in, unit_for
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
from assay.evaluation.rounds import rounds_of
from assay.evaluation.runner import Asking, ComparisonRecord
from assay.evaluation.statistics import ALPHA, interval_between
from assay.jobs.trial import Trial
from assay.parts.grounding import UNSUPPORTED
from assay.verifiers import Preference


class Summary:
    """Works out the figures for each arm, pair and question from a comparison's record.

    `missed` has, by row, the fields that an answer with no record gets wrong.
    """

    def __init__(
        self,
        record: ComparisonRecord,
        questions: Mapping[str, Question],
        judged: bool,
        classes: ClassLabels | None,
        missed: Mapping[str, Sequence[str]],
    ) -> None:
        self._record, self._questions, self._judged = record, questions, judged
        self._classes, self._missed = classes, missed
        self._contents = {key: content_of(each) for key, each in questions.items()}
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
            self._record.marks[asking, arm.prompt, Submission.of(it)].score
            for asking, it in zip(self._askings, trials, strict=True)
            if it.outcome.status == "abstained"
        ]
        rightly = sum(
            mark.score == 1 and it.outcome.status == "abstained"
            for mark, it in zip(marks.values(), trials, strict=True)
        )
        given = [
            mark
            for mark, it in zip(marks.values(), trials, strict=True)
            if not (it.failure or mark.unread or it.outcome.status == "abstained")
        ]
        rounds, overall = ({}, None) if self._judged else self._changes(arm)
        return ArmResult(
            name=arm.name,
            role=arm.role,
            models=[each.name for each in arm.models[: 1 if arm.strategy == SINGLE else None]],
            n=len(scores),
            score=mean(scores),
            interval=interval_between(scores, at_best, 0, ALPHA),
            usage=self._record.usage(arm, self._askings),
            cost=self.cost(arm),
            latency=median(each.seconds for each in trials),
            answers=len(trials),
            wrong=sum(mark.is_wrong for mark in given),
            errors=failures["error"],
            cut_off=failures["cut_off"],
            unread=unread,
            abstained=len(withheld),
            right_guesses=withheld.count(1) - rightly,
            rightly_abstained=rightly,
            needs_no_call=arm.strategy.built_in
            and not any(it.outcome.usage.calls for it in trials),
            judge_failures=sum(mark.score is None for mark in marks.values()),
            cut_off_replies=sum(each.cut_off for each in trials),
            characters=self.length(arm),
            rounds=rounds,
            overall=overall,
            undecided=sum(mark.doubt > 0 and not mark.is_wrong for mark in given),
            best_case=mean(at_best),
            fields=self._fields(arm),
            classes=self._class_results(arm),
        )

    def pair(self, pairing: Pairing, margin: float) -> tuple[PairResult, list[Gap]]:
        """With its gaps. The intervals of all pairs hold together (Bonferroni)."""
        arm, baseline, alpha = pairing.arm, pairing.baseline, ALPHA / len(self._record.pairings)
        gaps = list(self._gaps(pairing))
        result = replace(
            pair_result(arm.name, baseline.name, gaps, margin, alpha),
            matched=pairing.matched,
            cost_ratio=ratio(self.cost(arm), self.cost(baseline)),
            length_ratio=ratio(self.length(arm), self.length(baseline)),
        )
        return result, gaps

    def scores_by(self, values: Mapping[str, str]) -> dict[str, list[GroupScore]]:
        """Each arm's score on the rows that have each value."""
        groups = defaultdict(list)
        for asking in self._askings:
            groups[values[asking[0]]].append(asking)
        return {
            value: [self._score(arm, askings) for arm in self._record.arms]
            for value, askings in groups.items()
        }

    def askings_by_row(self) -> dict[str, list[Asking]]:
        rows = defaultdict(list)
        for asking in self._askings:
            rows[asking[0]].append(asking)
        return rows

    def questions(self) -> dict[str, QuestionResult]:
        """By row."""
        return {
            row: QuestionResult(
                id=(asked := self._questions[row]).id,
                question=asked.question,
                gold=gold_text(asked.answer) or None,
                answers=[self.graded(it, arm) for it in askings for arm in self._record.arms],
                hidden_tests=tests_digest(asked),
            )
            for row, askings in self.askings_by_row().items()
        }

    def graded(self, asking: Asking, arm: RunningArm) -> GradedAnswer:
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
            doubt=mark.doubt,
            status=self._status(asking, arm),
            trial=self._trial(asking, arm)._key,
        )

    def cost(self, arm: RunningArm) -> float:
        """An answer that an outage took does not make the arm cheap."""
        served = [it for it in self._askings if not self._trial(it, arm).outage] or self._askings
        return cost_in(self.unit, self._record.usage(arm, served)) / len(served)

    def length(self, arm: RunningArm) -> float:
        trials = (self._trial(asking, arm) for asking in self._askings)
        return mean([len(each.outcome.answer) for each in trials if not each.failure])

    def _status(self, asking: Asking, arm: RunningArm) -> AnswerStatus:
        trial = self._trial(asking, arm)
        return trial.failure or ("abstained" if trial.outcome.status == "abstained" else "answered")

    def _trial(self, asking: Asking, arm: RunningArm) -> Trial:
        return self._record.trials[asking, arm.name]

    def _mark(self, asking: Asking, arm: RunningArm) -> Mark:
        trial = self._trial(asking, arm)
        if trial.failure:
            return Mark(0.0, trial.error or "", doubt=float(trial.outage))
        mark = self._record.marks[asking, arm.prompt, Submission.of(trial)]
        if trial.outcome.status != "abstained":
            return mark
        # That the sources have no answer is right, where the gold says so too.
        is_right = trial.outcome.stop_reason in UNSUPPORTED and mark.score == 1 and not self._judged
        return mark if is_right else Mark(0.0, ABSTAINED)

    def _score(self, arm: RunningArm, askings: Sequence[Asking]) -> GroupScore:
        marks = {asking: self._mark(asking, arm) for asking in askings}
        scores = self._by_question({asking: mark.score for asking, mark in marks.items()})
        at_best = self._by_question({asking: mark.at_best for asking, mark in marks.items()})
        bounds = interval_between(scores, at_best, 0, ALPHA)
        return GroupScore(name=arm.name, n=len(scores), score=mean(scores), interval=bounds)

    def _gaps(self, pairing: Pairing) -> Iterator[Gap]:
        for asking in self._askings:
            row, question = asking[0], self._contents[asking[0]]
            arm, baseline = (self._scored(asking, it) for it in (pairing.arm, pairing.baseline))
            if self._judged:
                yield judged_gap(row, question, arm, baseline, self._preference(asking, pairing))
            else:
                yield scored_gap(row, question, arm, baseline)

    def _scored(self, asking: Asking, arm: RunningArm) -> ScoredAnswer:
        """The same text that the grader failed on twice favours neither side."""
        mark = self._mark(asking, arm)
        text = self._trial(asking, arm).outcome.answer if mark.score is None else None
        return ScoredAnswer(mark.score, mark.doubt, mark.reading.identity if mark.reading else text)

    def _fields(self, arm: RunningArm) -> dict[str, float]:
        """The items of a list count together, and a question's repeats count once."""
        times = Counter(self._contents[row] for row, _ in self._askings)
        right, asked = defaultdict[str, float](float), defaultdict[str, float](float)
        for asking in self._askings:
            weight, mark = 1 / times[self._contents[asking[0]]], self._mark(asking, arm)
            missed = () if mark.score is None else self._missed.get(asking[0], ())
            for path, same in (mark.fields or dict.fromkeys(missed, False)).items():
                right[in_any_item(path)] += weight * bool(same)
                asked[in_any_item(path)] += weight
        return {path: right[path] / each for path, each in asked.items()}

    def _class_results(self, arm: RunningArm) -> ClassResults | None:
        if (classes := self._classes) is None:
            return None
        predictions = []
        for asking in self._askings:
            row, label = asking[0], None
            if self._status(asking, arm) == "answered" or self._mark(asking, arm).score:
                answer = self._trial(asking, arm).outcome.answer
                label = classes.named(row, answer, self._mark(asking, arm))
            predictions.append(Prediction(self._contents[row], classes.accepted[row], label))
        alpha = ALPHA / len(self._record.arms)
        return class_results(list(classes.labels.values()), predictions, alpha)

    def _preference(self, asking: Asking, pairing: Pairing) -> Preference | None:
        sides = pairing.arm, pairing.baseline
        if not all(answered := [self._status(asking, each) == "answered" for each in sides]):
            return by_default(*answered)
        first, second = (self._trial(asking, each).outcome.answer for each in sides)
        return self._record.preferences[asking, first, second]

    def _by_question(self, values: Mapping[Asking, float | None]) -> list[float]:
        return by_question((self._contents[row], value) for (row, _), value in values.items())

    def _changes(self, arm: RunningArm) -> tuple[dict[int, Change], Change | None]:
        steps, whole, worked = defaultdict(list), [], False
        for asking in self._askings:
            trial = self._trial(asking, arm)
            failed = {
                Submission.of(trial, it)
                for it in trial.outcome.history
                if it.verdict is not None and not it.verdict
            }
            works = [Submission.of(trial, each) for each in rounds_of(trial.outcome)]
            marks = ((work, self._record.marks[asking, arm.prompt, work]) for work in works)
            scores = [mark.score if work in failed else mark.firm_score for work, mark in marks]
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
