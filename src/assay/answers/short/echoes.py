"""Read a sentence that echoes the question: its answer is what the question did not say."""

import re

from assay.answers.short.cues import NEGATION, word_count
from assay.answers.short.patterns import lazy
from assay.answers.short.question import FUNCTION_WORDS, WORD, Asked, stem_of, stems_of
from assay.answers.short.values import YesNo

MAX_NAME_WORDS = 10
MOST = 0.7

Span = tuple[int, int]

_JOINS = lazy(r"(?i)(?:[,.]| (?:and|or|&|of|the|an?|de|da|del|la|von|van|y|et|und))* ?|[/()]+")
_CALLING = lazy(
    r"\b(?:[A-Z][\w-]+ ){0,2}(?:author|writer|poet|playwright|composer|painter|architect|director"
    r"|engineer|inventor|explorer|astronomer|philosopher|[a-z]{3,}(?:ist|ician)|(?:city"
    r"|town) of) (?=[A-Z])"
)
_CIRCUMSTANCE = lazy(r" (?:in|on|at|during|around|between|for|with|through|using|by|from) ")
# The answer is never the object of these, unless the question ends in one or puts it first.
_RELATES = lazy(r"(?i)\b(of|to|from|with|for|and|but|than)(?: the| an?)?\W*\Z")
_IS = r"\b(?:is|are|was|were|be|ist|est?)\b|'s"
_SUPERLATIVE = r"\b(?:[a-z]{3,}est|most|first|last)\b"
_NARROWS = r"\b(?:second|third|least|former|old(?= [a-z]+ of)|after|before|except|not)\b|n't"
_CALLS_IT = lazy(
    r"(?i)(?:that|this|it|the)(?: statement| claim)?(?: is|'s)( not|n't)? "
    r"(?:(true|correct)|false|incorrect)"
)


def share_echoed(text: str, asked: Asked) -> float:
    """How much of what the question asks about the text repeats."""
    topic = set(stems_of(asked.request)) - set(stems_of("many much"))
    if not re.search(r"(?i)what(?: is| was| are|'s)", asked.request):
        topic -= asked.head  # "Which river is longest?" "The Nile is longest."
    return len(topic & set(stems_of(text))) / len(topic) if topic else 0


def verdict_in(clause: str, asked: Asked) -> YesNo | None:
    """Yes or no, where the clause is the question's own words with or without a "not"."""
    if asked.wanted == "yes_no" and (called := _CALLS_IT.fullmatch(clause)):
        return YesNo(bool(called[1]) != bool(called[2]))
    if not asked.is_yes_or_no or re.search(rf"{NEGATION}| or ", asked.request):
        return None
    said, denials = re.subn(r"\b(?:can)?not\b|(?:\bca|\bwo)?n't\b", "", clause)
    about = stems_of(asked.request)
    has_a_pronoun = asked.wanted == "yes_no" and re.match(r"(?i)it(?:'s| is)|they", said)
    is_an_echo = stems_of(said) == (about[1:] if has_a_pronoun else about) != []
    is_an_echo = is_an_echo and not clause.endswith("?")
    return YesNo(not denials) if is_an_echo and denials < 2 else None


def name_in(clause: str, asked: Asked, option: Span | None) -> Span | None:
    """Where the answer is: the stressed words, the option named, or the words that are new."""
    clause = _CALLING.sub(lambda found: " " * len(found[0]), clause)
    runs = _new_runs(clause, asked)
    names = [(start, end) for start, end in runs if clause[start].isupper()]
    stress = re.search(re.escape(asked.stressed), clause) if asked.stressed else None
    offers = [each for each in WORD.finditer(clause) if stem_of(each[0]) in asked.offered]
    option = option or (offers[0].span() if len(offers) == 1 and offers[0][0].islower() else None)
    if not (span := stress.span() if stress else option or next(iter(names + runs), None)):
        return None
    span = span[0], span[1] + (clause.count("(", *span) > clause.count(")", *span))
    before, after = clause[: span[0]], clause[span[1] :]
    if word_count(clause[slice(*span)]) > MAX_NAME_WORDS or _is_a_part(before, after, asked):
        return None
    is_distinct = bool(stress or option or names == [span])
    return span if _is_said_of_it(before, after, asked, bool(stress), is_distinct) else None


def _is_said_of_it(before: str, after: str, asked: Asked, stressed: bool, distinct: bool) -> bool:
    """Whether the words around a name say of it what the question asks, and not something else."""
    around, main = f"{before} | {after}", f"{before} | {_CIRCUMSTANCE.split(after)[0]}"
    echoed, given = share_echoed(around, asked), set(stems_of(asked.stem))
    said, wanted = (set(re.findall(_NARROWS, each.lower())) for each in (around, asked.request))
    added = set(re.findall(_NARROWS, main.lower())) - wanted
    if echoed and (wanted - said or added):
        return False  # "the largest" is not "the second largest"
    others = [
        (main[start], start, main[end:])
        for start, end in _new_runs(main, asked)
        if main[start].isupper() or set(stems_of(main[start:end])) - given
    ]
    is_a_subject = not stems_of(before) and not re.search(_IS, before)
    has_the_head = bool(asked.head & set(stems_of(around))) or after.endswith(" it")
    most, asked_most = (
        set(re.findall(_SUPERLATIVE, each.replace("biggest", "largest")))
        for each in (main, asked.request)
    )
    if most != asked_most and asked_most and (most or (is_a_subject and has_the_head)):
        return False
    if _swaps_the_roles(before, after, asked):
        return False
    if not others and not stems_of(around):
        return distinct or not is_a_subject or after in (" does", " did", " is")
    if not others:
        return echoed > 0.5 or bool((echoed or stressed) and (has_the_head or not is_a_subject))
    # New words may give the role to another, as in "Lyon is a rival of the capital".
    for first, start, rest in others:
        if re.match(r" (?:of|to|from)\b", rest) or (
            first.isupper() and (start or rest[:3] == " is")
        ):
            return False
    if re.search(" and |, ", before) or (
        " and " in after and share_echoed(re.sub(r"\d", "", after), asked)
    ):
        return False
    if stressed:
        return echoed >= 0.5 or not is_a_subject
    is_defined = has_the_head and echoed and re.search(rf"(?:{_IS})(?: the)? \Z", before)
    return distinct and bool(echoed >= MOST or is_defined)


def _swaps_the_roles(before: str, after: str, asked: Asked) -> bool:
    """As "Caesar killed Brutus" does, after "Who killed Caesar?"."""
    verb = re.search(r"\b[Ww]ho (\w+)", asked.request)
    done, passive = stems_of(verb[1]) if verb else [], re.match(r" (?:was|is) (\w+) by ", after)
    if passive:
        return bool(done) and stems_of(passive[1]) == done
    return bool(done) and stems_of(" ".join(before.split()[-1:])) == done


def _is_a_part(before: str, after: str, asked: Asked) -> bool:
    """Whether the words belong to a longer phrase, as in "a son of Bach" and "Bach's son"."""
    if link := _RELATES.search(before):
        is_asked = re.search(rf"(?i)\b{link[1]}(?: wh|\W*\Z)|\Awhere", asked.request)
        return not (is_asked or asked.head & set(stems_of(before)[-1:]))
    goes_on = re.match(r"'s|-\w|/|,? (?:and|or) (?:the )?[A-Z]|,? [A-Z]", after)
    return bool(goes_on or re.search(r"\w-\Z|\w [A-Z]\w+,? \Z", before))


def _new_runs(clause: str, asked: Asked) -> list[Span]:
    """Each stretch of words that the question lacks, with the rest of any name that it is in."""
    known = set(stems_of(asked.request)) - asked.offered
    runs: list[Span] = []
    name_start, last_end = None, 0
    for word in WORD.finditer(clause):
        is_small = word[0].lower() in FUNCTION_WORDS and not (word[0] == "A" and word.start())
        is_a_name = word[0][0].isupper() and not is_small
        if name_start is None or not is_a_name or clause[last_end : word.start()] != " ":
            name_start = word.start() if is_a_name else None
        start, last_end = word.start() if name_start is None else name_start, word.end()
        is_new = not is_small and stem_of(word[0]) not in known
        if runs and (
            start < runs[-1][1] or (is_new and _JOINS.fullmatch(clause, runs[-1][1], start))
        ):
            runs[-1] = runs[-1][0], word.end()
        elif is_new:
            runs.append((start, word.end()))
    return runs
