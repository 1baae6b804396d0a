"""A comparison's questions as its report lists them, with which arms did alike on each."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from assay.evaluation.figures import ComparisonFigures, GradedAnswer, JudgedPair, QuestionResult


@dataclass(frozen=True)
class ListedArm:
    """An arm of this comparison or of its baseline. Its `number` stands for it on the page."""

    number: int
    name: str
    models: list[str]


@dataclass(frozen=True)
class ListedAnswer:
    """An arm's answer. `repeat` counts from 1, and is None if it has only one."""

    arm: ListedArm
    graded: GradedAnswer
    repeat: int | None


@dataclass(frozen=True)
class ListedQuestion:
    """A question with its answers.

    Each of `alike` has the numbers of arms that do not differ on it. It is `agreed` if none do.
    """

    asked: QuestionResult
    answers: list[ListedAnswer]
    alike: list[list[int]]
    agreed: bool

    @property
    def shows_scores(self) -> bool:
        """Not if the judge's scores for single answers disagree with one of its choices."""
        for pair in self.asked.preferences:
            own, other = (each.score for each in self._sides(pair))
            if own is not None and other is not None and pair.result != "failed":
                scored = "won" if own > other else "lost" if own < other else "tied"
                if scored != pair.result.replace("flipped", "tied"):
                    return False
        return True

    def why_unasked(self, pair: JudgedPair) -> str:
        """For a pair that has no word from the judge."""
        if pair.result == "failed":
            return "The judge failed on this pair, so it is left out of the verdict."
        sides = self._sides(pair)
        if unanswered := [each.arm for each in sides if each.status != "answered"]:
            return f"The judge was not asked: {' and '.join(unanswered)} gave no answer."
        same = sides[0].answer == sides[1].answer
        return "The judge was not asked: the answers are the same." if same else ""

    def _sides(self, pair: JudgedPair) -> list[GradedAnswer]:
        """A stored baseline can have fewer repeats."""
        names = pair.arm, pair.baseline
        sides = ([it.graded for it in self.answers if it.arm.name == name] for name in names)
        return [each[pair.repeat % len(each)] for each in sides]


def listed_arms(found: ComparisonFigures) -> dict[str, ListedArm]:
    """By name."""
    models = {each.name: each.models for each in found.arms}
    for each in found.baseline.arms if found.baseline else ():
        models.setdefault(each.baseline, each.baseline_models)
    return {name: ListedArm(at, name, models[name]) for at, name in enumerate(models, 1)}


def listed_questions(
    found: ComparisonFigures, arms: Mapping[str, ListedArm]
) -> Iterator[ListedQuestion]:
    by_choice = found.grader == "judge" and bool(found.comparisons)
    for asked in found.questions:
        answers = defaultdict(list)
        for each in (*asked.answers, *asked.baseline_answers):
            answers[arms[each.arm].number].append(each)
        listed = [
            ListedAnswer(arms[each.arm], each, at if len(own) > 1 else None)
            for own in answers.values()
            for at, each in enumerate(own, 1)
        ]
        alike = _alike(answers, by_choice)
        agreed = any(len(each) == len(answers) for each in alike)
        if by_choice:
            alike += _tied(asked, arms)
            agreed = all(each.result == "tied" for each in asked.preferences)
        # An arm of the baseline that lacks this row differs from none.
        if absent := [each.number for each in arms.values() if each.number not in answers]:
            alike += [[*absent, number] for number in answers]
        yield ListedQuestion(asked, listed, alike, agreed)


def _alike(answers: Mapping[int, list[GradedAnswer]], by_text: bool) -> list[list[int]]:
    """Arms with the same texts, or else with one mean score. A score in doubt is like no other."""
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for number, own in answers.items():
        if by_text:
            groups[tuple((each.status, each.answer) for each in own)].append(number)
        elif not any(each.undecided or each.score is None for each in own):
            groups[round(sum(each.score or 0 for each in own) / len(own), 9)].append(number)
    return list(groups.values())


def _tied(asked: QuestionResult, arms: Mapping[str, ListedArm]) -> list[list[int]]:
    return [
        [arms[name].number for name in names]
        for names, repeats in groupby(asked.preferences, lambda each: (each.arm, each.baseline))
        if all(each.result == "tied" for each in repeats)
    ]
