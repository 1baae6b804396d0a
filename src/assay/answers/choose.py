"""The type of a task's answers, from its options."""

from collections.abc import Mapping
from typing import Any

from assay.answers.base import AnswerType
from assay.answers.keyed import KeyedAnswer
from assay.answers.label import LabelAnswer
from assay.answers.record.record import RecordAnswer
from assay.answers.record.shape import Shape
from assay.answers.short import ShortAnswer
from assay.core.errors import UsageError
from assay.core.key import key_of
from assay.core.schema import Schema
from assay.core.task import Task, TaskOptions

_ANY_JSON = Schema({})


def answer_type(task: Task) -> AnswerType:
    return type_for(task, task.question, task.verifier.output_schema if task.verifier else None)


def type_for(
    options: TaskOptions, question: str, checked: Mapping[str, Any] | None = None
) -> AnswerType:
    """`checked` is a schema that answers are known to fit, though it is not among the options."""
    found: AnswerType
    if options.labels:
        found = LabelAnswer(options.labels)
    elif schema := options.schema:
        found = RecordAnswer(schema, Shape.of(schema.json_schema, options.free_text))
    elif checked is not None:
        found = RecordAnswer(_ANY_JSON, Shape.of(checked))
    else:
        found = ShortAnswer(question, options.kind)
    return KeyedAnswer(key, found) if (key := key_of(options.key)) else found


def without_key(answers: AnswerType) -> AnswerType:
    return answers.inner if isinstance(answers, KeyedAnswer) else answers


def require_one_type(options: TaskOptions) -> None:
    if options.labels and options.schema:
        raise UsageError("An answer is a label or a record, so give labels or a schema, not both.")
    if options.free_text and not options.schema:
        raise UsageError("free_text names fields of a record, so it needs a schema.")
    if options.free_text:
        type_for(options, "")  # which refuses a field that the schema lacks
    if key := key_of(options.key):
        _ = key.function  # which refuses a file that cannot be loaded
