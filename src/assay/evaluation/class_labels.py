"""Whether a comparison's gold answers are classes, and which class an answer names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from assay.answers.label import LabelAnswer
from assay.core.labels import MAX_LABELS
from assay.core.log import logger
from assay.core.task import TaskOptions
from assay.data.gold import gold_text, is_record, listed_in
from assay.data.question import Question, content_of
from assay.evaluation.gold import GoldGrader, plain
from assay.evaluation.grader import Grader, Mark

_MOST_WORDS = 6
# Numbers repeat in sums too, so they are classes only if they are as few as a rating's.
_MOST_NUMBERS, _QUESTIONS_TO_A_NUMBER = 11, 5


@dataclass(frozen=True)
class ClassLabels:
    """The classes, and those that each row accepts. `reader` is there if they were declared."""

    labels: Mapping[str, str]  # by their plain form, unless they were declared
    accepted: Mapping[str, tuple[str, ...]]
    reader: LabelAnswer | None = None

    def named(self, row: str, answer: str, mark: Mark) -> str | None:
        """Undeclared classes go by the grader, which may accept other words for the gold."""
        if self.reader:
            reading = self.reader.read(answer)
            return str(reading.value) if reading.found == "value" else None
        text = mark.reading.short or mark.reading.text if mark.reading else ""
        said = self.labels.get(_class_of(text))
        if mark.score == 1:
            return said if said in self.accepted[row] else self.accepted[row][0]
        return None if mark.doubt or mark.unread or said in self.accepted[row] else said


def class_labels(
    questions: Mapping[str, Question], options: TaskOptions, grader: Grader
) -> ClassLabels | None:
    """None unless every row's gold is one of the `labels`, or the golds mostly repeat."""
    golds = {key: _golds(each) for key, each in questions.items()}
    if not all(golds.values()):
        return None
    if options.labels:
        reader = LabelAnswer(options.labels)
        named = {key: [*map(reader.named, each)] for key, each in golds.items()}
        if any(None in each for each in named.values()):
            return None
        accepted = {key: tuple(dict.fromkeys(map(str, each))) for key, each in named.items()}
        return ClassLabels({each: each for each in options.labels}, accepted, reader)
    if options.schema or options.key or not isinstance(grader, GoldGrader):
        return None
    if any(
        it.hidden_check or it.kind == "math" or is_record(it.answer) for it in questions.values()
    ):
        return None
    labels: dict[str, str] = {}
    for each in sorted({gold for listed in golds.values() for gold in listed}):
        first = labels.setdefault(_class_of(each), each)
        if first != each and first.isdecimal() and each.isdecimal():
            logger.warning(
                "The gold answers %s and %s are graded as one number. If they are different "
                "codes, give --labels.",
                first,
                each,
            )
    if not _are_classes(list(labels), len({*map(content_of, questions.values())})):
        return None
    accepted = {
        key: tuple({labels[_class_of(it)]: 0 for it in each}) for key, each in golds.items()
    }
    return ClassLabels(labels, accepted)


def _class_of(text: str) -> str:
    """Spellings of one number are one class, as they are to the grader."""
    is_number = re.fullmatch(r"-?\d{1,20}(?:\.\d{1,8})?", text.strip())
    return f"{Decimal(text).normalize():f}" if is_number else plain(text)


def _are_classes(golds: list[str], questions: int) -> bool:
    most = min(questions / 2, MAX_LABELS)
    if 2 * sum(not any(map(str.isalpha, each)) for each in golds) > len(golds):
        most = min(questions / _QUESTIONS_TO_A_NUMBER, _MOST_NUMBERS)
    return 2 <= len(golds) <= most and all(len(each.split()) <= _MOST_WORDS for each in golds)


def _golds(question: Question) -> list[str]:
    listed = listed_in(question.answer, records=False)
    return [*filter(None, [gold_text(question.answer)])] if listed is None else listed
