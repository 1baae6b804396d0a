"""Pick the value out of a clause, such as "She has 13 eggs" or "The capital is Lima"."""

import re

from assay.answers.short.counts import number_in
from assay.answers.short.cues import BOUNDS, CHANGES_A_NUMBER, HEARSAY, LOSS, NEGATION
from assay.answers.short.dates import ANY_MONTH
from assay.answers.short.echoes import name_in, share_echoed, verdict_in
from assay.answers.short.formulas import FUNCTIONS
from assay.answers.short.options import ListedOptions
from assay.answers.short.parsing import value_of, whole_value
from assay.answers.short.patterns import lazy
from assay.answers.short.quantities import amounts_in
from assay.answers.short.question import Asked
from assay.answers.short.units import UNIT
from assay.answers.short.values import Assigned, Formula, Picked, Words, sort_of_value

_WORD = (
    rf"(?!(?:{FUNCTIONS}|d[a-z]|[A-Z]{{2}})\b)(?:[A-Za-zÀ-ÖØ-öø-ÿ]+['-])*"
    r"(?:[A-Za-zÀ-ÖØ-öø-ÿ]{2,}|(?<=')[a-z]|[àé\u0430-\u044f\u4e00-\u9fff]+)[,:;]?(?!\S)"
    r"|[aAI] [a-z]{2}"
)
_SYMBOLS = rf"(?:(?i:{ANY_MONTH}|[ap]\.?m\.?|noon|midnight|o'clock),?(?!\S)|(?!{_WORD})\S+)"
_JOINT = r"and|or|und|et|de|to|(?<=\d )at|(?<=\d\w\w )of"
# A stretch with no prose in it but the words that join the parts of one value.
_NOTATION = lazy(
    rf"(?<!\S){_SYMBOLS}(?:(?<!\S:)(?<![是为]) (?:(?:{_JOINT}) )?{_SYMBOLS})*"
    rf"(?:(?<!:) {UNIT}(?!\S))?"
)
_SYMBOL_IN_BRACKETS = lazy(r" \((?:[A-Z]{2}\w*|[A-Z][a-z]?|\W|\d{4})\)")
_CONDITION = lazy(r" (?:when|if|at|for|with|where|wenn|für|si|pour|para) \S{1,7} ?=")
_OPERATES = r"\b(?:of|times|until|for|from|than|when|where|with|since|between|and|near)\W*\Z"
_ELSEWHERE = (
    r"\b(?:near|nearby|outside|unlike|like|resembl\w+|close|next|similar|opposite|formerly|once"
    r"|previously|originally|used to|until|or|either|neither|besides|instead|rather|except|other"
    r"|almost|nearly|also|among|one of|avoid|rule[ds]? out|eliminat\w+|exclud\w+|reject\w*)\b"
)


def value_in(clause: str, asked: Asked, options: ListedOptions) -> Picked | None:
    """None unless one value stands out, with nothing around it that could change it."""
    if verdict := verdict_in(clause, asked):
        return Picked(verdict, clause, picked=True)
    claim = _CONDITION.search(clause) and _CONDITION.split(clause)[0]
    if claim and ("=" in claim or set(amounts_in(claim, asked)) - asked.numbers):
        return None  # either number of "4 at t = 7" may be the one that is asked for
    found = _notation_in(clause, asked)
    if asked.wanted == "number" and not (found and sort_of_value(found.value) == "date"):
        equation = found.text if found and "=" in found.text else ""
        is_part = equation and not re.search(rf"{re.escape(equation)}(?:\Z| in )", clause)
        is_whole = found and (sort_of_value(found.value) != "number" and "=" not in found.text)
        found = found if is_whole else number_in(clause, asked) or (None if is_part else found)
    elif asked.wanted == "formula" and not found and "(" not in clause:
        found = number_in(clause, asked)
    return found or _words_in(clause, asked, options)


def is_in_doubt(around: str, asked: Asked, also: str = _ELSEWHERE) -> bool:
    """Whether the words around a value deny it or put it at a remove, beyond the question's own."""
    doubts = re.finditer(rf"(?i){NEGATION}|{HEARSAY}|\b(?:no|than)\b|{also}", around)
    return any(not re.search(rf"(?i)\b{re.escape(each[0])}", asked.request) for each in doubts)


def _notation_in(clause: str, asked: Asked) -> Picked | None:
    """The one formula, list, ratio or date that the question did not give."""
    if asked.wanted in ("words", "yes_no", "choice") or not re.search(r"[\d=\\π(^]", clause):
        return None
    clause = re.sub(r"(?<=[是为])(?=[-\d(a-z])", " ", clause)
    runs = [each for each in _NOTATION.finditer(clause) if re.search(r"[\d=\\π^]|\w\(", each[0])]
    runs = [each for each in runs if asked.stressed and asked.stressed in each[0]] or [
        each for each in runs if not asked.quotes(each[0].rstrip(",:"))
    ]
    values = [(each, value_of(each[0].rstrip(",:"), asked)) for each in runs[:9]]
    if asked.wanted in ("date", None):
        values = [each for each in values if sort_of_value(each[1]) == "date"]
    elif len(values) > 1:  # a lone number beside a formula is an operand, as in "Divide by 3"
        values = [each for each in values if not re.fullmatch(r"-?[\d.]+[,:]?", each[0][0])]
    if len(values) != 1 or not (value := values[0][1]):
        return None
    run = values[0][0]
    before, after = clause[: run.start()], clause[run.end() :]
    before = re.sub(r"\b(?:morning|afternoon|evening|night|hours) of \Z", "", before)
    if isinstance(value, Formula) and "=" in run[0] and re.search(r", [^()]*(?:\(|\Z)", run[0]):
        return None  # several statements, and not one equation
    is_bare_number = sort_of_value(value) == "number" and not isinstance(value, Assigned)
    changes = CHANGES_A_NUMBER.pattern.removeprefix("(?i)")
    changes += "" if sort_of_value(value) == "date" else f"|{LOSS}"
    prose = _NOTATION.sub("|", f"{before} | {after}")
    if is_bare_number or is_in_doubt(prose, asked, changes):
        return None
    if re.search(rf"(?i){_OPERATES}|(?<![a-z])(?:{'|'.join(BOUNDS.values())})(?: the)? \Z", before):
        return None
    if after and sort_of_value(value) != "date" and not asked.stressed:
        is_a_subject = re.match(r" (?:is|are) ", after) and share_echoed(after, asked) > 0.5
        is_an_equation = isinstance(value, Formula) and "=" in run[0] and after[:4] != " in "
        if not is_a_subject and (is_an_equation or not re.fullmatch(r"(?: [a-z-]+){1,4}", after)):
            return None
    return Picked(value, run[0], picked=True)


def _words_in(clause: str, asked: Asked, options: ListedOptions) -> Picked | None:
    if asked.wanted not in ("words", "code", "choice", None) and not asked.options:
        return None
    if (topic := re.fullmatch(r"(.{2,}?)[是は]([^,不没]+)", clause)) and topic[1] in asked.stem:
        return Picked(whole_value(topic[2], asked), topic[2], picked=True)
    if not asked.options and clause.count(" ") >= 3:
        clause = _SYMBOL_IN_BRACKETS.sub("", clause)
    if not (span := name_in(clause, asked, options.named_in(clause))):
        return None
    text, around = clause[slice(*span)], f"{clause[: span[0]]} | {clause[span[1] :]}"
    lettered = options.lettered(text) if asked.options else None
    value = lettered[0] if lettered and not lettered[1] else whole_value(text, asked)
    has_a_sum = isinstance(value, Words) and re.search(r"[=<>^]|\A\d", text)
    return None if has_a_sum or is_in_doubt(around, asked) else Picked(value, text, picked=True)
