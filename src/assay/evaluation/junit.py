"""A comparison as JUnit XML: a test case for each pair that the gate checks."""

import re
from collections.abc import Iterator
from statistics import fmean
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from assay.core.describe import one_line, printable
from assay.evaluation.advice import mostly_failed
from assay.evaluation.figures import ComparisonFigures, GateCheck, GradedAnswer, QuestionResult
from assay.evaluation.gate import gate_result
from assay.evaluation.table import as_text

MOST_LISTED = 50
_NOT_IN_XML = re.compile("[\ufffe\uffff]")  # `printable` drops the rest
_ELEMENTS = {"failed": "failure", "inconclusive": "error"}


def as_junit(found: ComparisonFigures) -> str:
    """With no gate, a verdict of `worse` is a failure. A lone arm is a case of its own."""
    gate = found.gate or gate_result("worse", found.arms, found.comparisons, found.stopped)
    checks = gate.checks or [_alone(found)]
    totals = {
        "tests": str(len(checks)),
        **{f"{it}s": str(sum(c.status == key for c in checks)) for key, it in _ELEMENTS.items()},
    }
    root = Element("testsuites", totals, name="assay")
    suite = SubElement(root, "testsuite", totals, name=f"assay compare {found.data}", skipped="0")
    properties = SubElement(suite, "properties")
    about = {"run": found.run_id, "tag": found.tag, "grader": found.grader, "fail_if": gate.fail_if}
    for name, value in about.items():
        if value:
            SubElement(properties, "property", name=name, value=value)
    for check in checks:
        name = " vs ".join(filter(None, [check.arm, check.baseline]))
        case = SubElement(suite, "testcase", classname="assay.compare", name=name, time="0")
        details = "\n".join([check.reason, *_lost(found, check)])
        if tag := _ELEMENTS.get(check.status):
            SubElement(case, tag, message=check.reason, type=check.status).text = details
        else:
            SubElement(case, "system-out").text = details
    SubElement(suite, "system-out").text = as_text(found)
    indent(root)
    text = _NOT_IN_XML.sub("", printable(tostring(root, encoding="unicode")))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _alone(found: ComparisonFigures) -> GateCheck:
    arm = found.arms[0]
    if found.stopped or mostly_failed(arm) or not arm.n:
        reason = found.stopped or "Most answers were errors, or none was graded."
        return GateCheck(arm=arm.name, baseline="", status="inconclusive", reason=reason)
    reason = f"It scores {arm.score:.1%}, and has no baseline to be set against."
    return GateCheck(arm=arm.name, baseline="", status="passed", reason=reason)


def _lost(found: ComparisonFigures, check: GateCheck) -> Iterator[str]:
    """The rows on which the arm did worse than its baseline."""
    lost = 0
    for asked in found.questions:
        if both := _lost_answers(asked, check):
            if (lost := lost + 1) > MOST_LISTED:
                continue
            yield f"\nLower on {one_line(str(asked.id), 60)}: {one_line(asked.question, 300)}"
            if asked.gold:
                yield f"  gold: {one_line(asked.gold, 200)}"
            for each in both:
                said = each.short_answer or each.answer or each.note
                yield f"  {each.arm}: {one_line(said, 200)}"
    if lost > MOST_LISTED:
        yield f"\nAnd on {lost - MOST_LISTED:,} more."


def _lost_answers(asked: QuestionResult, check: GateCheck) -> list[GradedAnswer]:
    """One of each side, if the arm did worse. With the judge, that is by its choices."""
    sides = check.arm, check.baseline
    answers = *asked.answers, *asked.baseline_answers
    new, old = ([it for it in answers if it.arm == name] for name in sides)
    if asked.preferences:
        judged = [it for it in asked.preferences if (it.arm, it.baseline) == sides]
        won, lost = ([it.repeat for it in judged if it.result == to] for to in ("won", "lost"))
        return [new[lost[0]], old[lost[0] % len(old)]] if len(lost) > len(won) else []
    new, old = ([it for it in side if it.score is not None] for side in (new, old))
    if new and old and fmean(map(_score, new)) < fmean(map(_score, old)) - 1e-9:
        return [min(new, key=_score), max(old, key=_score)]
    return []


def _score(answer: GradedAnswer) -> float:
    return answer.score or 0.0
