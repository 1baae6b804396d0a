"""Find the clause of a sentence that states its result, between its working and its asides."""

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice

from assay.answers.short.cues import (
    BECAUSE,
    EXPLANATION,
    HEARSAY,
    NEGATION,
    SENTENCE_END,
    SETS_THE_SCENE,
    THEREFORE,
    word_count,
)
from assay.answers.short.echoes import share_echoed
from assay.answers.short.markup import bare
from assay.answers.short.parsing import value_of
from assay.answers.short.patterns import lazy
from assay.answers.short.quantities import amounts_in
from assay.answers.short.question import WORD, Asked, stems_of
from assay.answers.short.values import sort_of_value

MAX_CUTS = 8

_COMES_TO = r"(?:simplifies|reduces|rounds(?: up| down)?|comes|works out|factors) (?:to|as)"
_WHICH_GIVES = rf"(?:which|that|this) (?:{_COMES_TO}|gives|leaves|makes|means|yields|equals)"
_GIVES = rf"gives|yields|{_COMES_TO}|(?:we|you|to) (?:get|obtain|find)|to give"
# What follows one of these is the result of what comes before it.
LEADS_ON = lazy(
    rf"[,;]? (?:and )?(?:{THEREFORE})(?! far| many| much),? |,(?:所以|因此)"
    rf"|, (?:{_WHICH_GIVES}|giving|leaving|yielding)(?: us)? | (?:{_GIVES})(?: us)? (?![a-z]{{2}})"
    r"| ?(?:⇒|⟹|\\implies|\\Rightarrow) ?| → (?=[a-z] ?=)"
)
# "After eating 3, ...", "Using the rule, ..."
_SCENE = lazy(
    r"(?i)(?:(?:al)?though|while|since|because|after|[a-z]{2,}ing) (?:[^,]|,\d)+, (?!and|or)"
)
# In "4 * 5 = 20, and 20 - 3 = 17", the first result is only a step.
_REUSED = lazy(r"= ?\W?([\d.]+)[a-z ]{0,20},? and (?=[^=]{0,40}(?<![\d.])\1(?![\d.]\d)[^=]{0,40}=)")
_CONTRAST = lazy(r",? but |[;:] | ?— ?| - (?=it)|,而是")
_REASON = lazy(rf"(?<=\w\w|.\W)(?<!\bso)(?:,| ?[-—;])? (?=(?:{BECAUSE})\b)")
_TIME_APART = r"\d+ [a-z]+s (?:after|before|later|earlier)"
_ASIDE = lazy(
    rf"{EXPLANATION}|(?:;| ?—|(?<=[a-z]) -) ?(?=[^\W\d])| (?=\([^()]*\)\Z|than )"
    rf"|, (?=[a-z]+\b|{_TIME_APART})|(?<=[a-z] \d): (?=\w+, )"
)
_COMMENTS = lazy(
    r"(?:to|by|both|through|with|in|at|on|for|from|just|where|while|whose|when|after|near|que|qui"
    rf"|es decir|one of|or|about|[a-z]{{3,}}(?:ing|ed|ly)|{_TIME_APART}) "
    r"|an? \w+, (?!.*(?:\band |\ban? ))"
)
_RENAMES = r"which|that is|i\.e|es decir"
_INSERTED = lazy(
    r"(?:, (?:which|who|an?|the)\b[^,]*,| \([^()]*[a-z]{3}\)) (?=(?:is|are|was|were) )"
)
_LABELS = stems_of("sentiment label category class result output verdict conclusion")
_RESTATES = lazy(r", (?:which is|that is|i\.e\.),? ")


def main_clauses(sentence: str, asked: Asked) -> Iterator[tuple[str, str]]:
    """What may be the main clause, the likeliest first, each with the words that follow it."""
    sentence = _INSERTED.sub(" ", sentence)
    ends = (re.search(rf"(?:{SENTENCE_END})(?=\S+ \S)", sentence), _REASON.search(sentence))
    end = min((each.start() for each in ends if each), default=len(sentence))
    stress = sentence.find(asked.stressed, 0, end) if asked.stressed else -1
    start = _after_the_working(sentence[:end], stress if stress >= 0 else end, asked)
    if start is None:
        return
    # "Add them: 13" and "half of 26, which is 13" end in the result. "13: she ate 3" does not.
    lead, *tails = re.split(rf"(?<! ): |{_RESTATES.pattern}", sentence[start:end])
    front = " ".join([lead, *tails[:-1]])
    is_doubted = not tails or re.search(rf"{NEGATION}|{HEARSAY}", front)
    ending = [] if is_doubted else [*_without_asides(sentence[end - len(tails[-1]) :], 0, asked)]
    is_a_label = set(stems_of(front)) <= {*stems_of(asked.stem), *_LABELS}
    if ending and (stress > start + len(front) or (is_a_label and ": " in sentence[start:end])):
        yield from ending
    further = LEADS_ON.search(sentence, stress, end) if stress >= 0 else None
    if further and _new(sentence[further.end() : end], asked) - _new(asked.stressed, asked):
        return  # what is stressed leads to another number
    yield from _without_asides(sentence[start:], max(stress - start, 0), asked)
    for clause, rest in ending:
        value = value_of(clause, asked)
        if not _new(front, asked) or (value and sort_of_value(value) == asked.wanted):
            yield clause, rest


def _after_the_working(text: str, limit: int, asked: Asked) -> int | None:
    """Where the result starts. None if it only follows from what someone else supposes."""
    start = 0
    for turn in _CONTRAST.finditer(text, 0, limit):  # "It is not 4, but 5"
        front = text[start : turn.start()]
        denies = re.search(rf"{NEGATION}|\bno\b", front) and not asked.says(NEGATION)
        if ("but" in turn[0] and re.search(HEARSAY, front)) or (
            denies and re.match(r"but|,? but |,而是|\W+it(?:'s| is| was) ", text[turn.start() :])
        ):
            is_an_aside = re.search(r"[,(] ?(?:\w+ )?not ", front) and not start
            start = start if is_an_aside else turn.end()
    steps = [_SCENE.match(text, start, limit), _REUSED.search(text, start, limit)]
    leads = [*LEADS_ON.finditer(text, start, limit), *filter(None, steps)]
    for lead in sorted(leads, key=lambda each: -each.end()):
        front, tail = text[start : lead.end()], text[lead.end() :]
        needs_a_number = asked.wanted in ("number", "date") and not asked.options
        if _is_in_brackets(front) or (needs_a_number and not amounts_in(tail, asked)):
            continue
        doubts = re.findall(HEARSAY, front)
        return lead.end() if all(asked.says(rf"\b{re.escape(each)}") for each in doubts) else None
    return start


def _without_asides(text: str, stress: int, asked: Asked) -> Iterator[tuple[str, str]]:
    """The text up to its first aside."""
    for cut in islice(_ASIDE.finditer(text, stress), MAX_CUTS):
        head, rest = text[: cut.start()], text[cut.end() :]
        if _is_in_brackets(head):
            continue
        if rest.startswith("than "):  # "Ann is older than Bo", to "Is Ann or Bo older?"
            if " or " in asked.request and head.split()[-1] in WORD.findall(asked.request):
                yield bare(head), ""
        elif rest.startswith("(") and not re.match(EXPLANATION, cut[0] + rest):
            yield bare(text), ""  # the brackets may hold the value itself
            yield bare(head), rest
            return
        elif not re.search("[,;—]", cut[0]) or _is_an_aside(head, cut[0], rest, asked):
            yield bare(head), rest.removeprefix("and ")
            return
    yield bare(text), ""


def _is_an_aside(head: str, gap: str, rest: str, asked: Asked) -> bool:
    """Whether the rest is neither the main clause, nor more of a list, nor more working."""
    rest = re.split(SENTENCE_END, rest)[0]
    answers_it = share_echoed(head, asked) > max(share_echoed(rest, asked), 0.4)
    if rest.startswith("and "):
        return answers_it and not asked.maths and "," not in head and word_count(rest) > 3
    is_a_list = word_count(rest) < 3 or re.search(r"\b(?:and|or) |\A\w+(?: \w+)?,", rest)
    is_a_comment = gap != ", " or _COMMENTS.match(rest) or re.match(EXPLANATION, gap + rest)
    if not is_a_comment and (is_a_list or not (answers_it or re.match("an? |the [a-z]", rest))):
        return False
    if asked.stressed and asked.stressed in head:
        return True
    if SETS_THE_SCENE.match(head) and "," not in head[9:]:
        return False
    if re.match(rf"(?:as|not|or(?! [^,]*=)|{_TIME_APART}|{BECAUSE})\b", rest):
        return True
    if asked.wanted != "number" or "=" in rest or LEADS_ON.match(gap + rest):
        return "=" not in rest and not LEADS_ON.match(gap + rest)
    earlier, later = _new(head, asked), _new(rest, asked)
    restates = re.match(_RENAMES, rest) or (answers_it and re.match("an? ", rest))
    return not later or bool(earlier and restates)


def _new(text: str, asked: Asked) -> set[Fraction]:
    """The numbers that the question did not give."""
    return set(amounts_in(text, asked)) - asked.numbers


def _is_in_brackets(before: str) -> bool:
    return before.count("(") > before.count(")") + before.count("]")
