"""Parse text that is nothing but a value. Any word that is not known to be harmless stops it."""

import re
from dataclasses import replace

from assay.answers.short.cues import BOUNDS, BOUNDS_AFTER, CONCLUDES, IN_ORDER
from assay.answers.short.dates import moment_of
from assay.answers.short.formulas import (
    STARTS_ANOTHER,
    formula_of,
    in_usual_notation,
    inside_brackets,
    is_a_name,
    is_working,
    letters_in,
    matrix_as_lists,
    spelled,
    split_outside_brackets,
)
from assay.answers.short.markup import bare, on_one_line, plain
from assay.answers.short.measures import restates
from assay.answers.short.patterns import lazy
from assay.answers.short.quantities import quantity_of
from assay.answers.short.question import Asked
from assay.answers.short.units import UNIT
from assay.answers.short.values import (
    Assigned,
    Choice,
    Code,
    Formula,
    Items,
    Moment,
    Number,
    Qualified,
    Value,
    Words,
    YesNo,
    unnamed,
)
from assay.answers.short.words import verbatim, verdict_of, words_of

MAX_DEPTH = 4
MAX_CHARS = 1500

_LETTER = r"(?:(?i:option|choice|letter) |选项?|选择)? ?[(\[]?([A-Za-z])[.:)\]]*(?:选项)?"
_NOT = lazy(
    r"(?i)(?:not|(?:it )?(?:isn't|is not|(?:cannot|can't) be)|anything but|neither|nicht) (.+)"
    r"|(?:不是|≠|\\neq? )(.+)"
)
_OR = r",? (?:or|oder|ou|или|and/or)(?: maybe| perhaps| possibly)? |或者?|, (?:maybe|perhaps) "
_SPANISH_AND = r"(?<=\d) y (?=\d|\W?\w(?: ?=|\Z))"
_AND = rf",? (?:and|und|et) |{_SPANISH_AND}| & |[和、;]|(?<!\d),|,(?!\d{{3}}(?!\d))"
_RANGE = lazy(r"(?i)(?:from )?(.+?)(?: to |(?<=\d)-(?=\$?\d)|到|至)(.+)|between (.+?) and (.+)")
# Versions, ratios, telephone numbers and other bases are not sums.
_NOT_A_SUM = lazy(r"\d+(?:(?: ?: ?|[-/.x])\d+){2,}|\d+(?: ?: ?|x)\d+|\d\w*_\{?\d+\}?|0[xb]\w+")
_VARIABLE = r"[A-Za-z](?:\([a-z]\))?|\\(?:alpha|beta|theta|phi|lambda|mu|omega)"
_FOR_YES_OR_NO = dict.fromkeys(["y", "correct", "absolutely", "indeed", "it is", "it does"], "yes")
_FOR_YES_OR_NO |= dict.fromkeys(["n", "incorrect", "it isn't", "it doesn't", "it does not"], "no")
_ROUNDS = r"decimal|round|nearest|approx|significant|\d ?[ds]\.?[pf]\b"
_RELATION = r"[<>]|\\[lg]eq?(?![a-z])"


def whole_value(text: str, asked: Asked) -> Value:
    """The value of a text, as it was written, that is all answer."""
    return verbatim(text, asked) or phrase_of(plain(on_one_line(text[:MAX_CHARS])), asked)


def phrase_of(text: str, asked: Asked, depth: int = 0) -> Value:
    """The value, or else the words."""
    return value_of(text, asked, depth) or words_of(bare(text), asked)


def value_of(text: str, asked: Asked, depth: int = 0) -> Value | None:
    """None if the text is free text, or holds anything beside its value."""
    if depth > MAX_DEPTH or not (text := in_usual_notation(bare(text))):
        return None
    if asked.wanted == "yes_no":
        text = _FOR_YES_OR_NO.get(text.lower(), text)
    if not asked.maths and not asked.says(r"!|factorial|arrange|permut"):
        text = re.sub(r"\A(?!.+[-+*/^])([^!]*\w)!\Z", r"\1", text)
    text = spelled(text) if re.fullmatch(r"\d+[₀-₉]", text) else text
    if _NOT_A_SUM.fullmatch(text) and not re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})*\.\d00", text):
        return moment_of(text, asked) or Code((re.sub("[ {}]", "", text),))
    if asked.says(r"\bratio") and (terms := re.fullmatch(r"(\d+) to (\d+)", text)):
        return Code((f"{terms[1]}:{terms[2]}",))
    is_a_pair = re.fullmatch(r"-?\d+,\d\d?", text) and asked.wanted == "formula"
    return (
        verdict_of(text)
        or _letters(text, asked)
        or moment_of(text, asked)
        or (None if is_a_pair else quantity_of(text, asked))
        or _qualified(text, asked, depth + 1)
        or _listed(text, asked, depth + 1)
        or _bracketed(text, asked, depth + 1)
        or _related(spelled(text), asked, depth + 1)
        or _formula(text, asked, depth)
    )


def _letters(text: str, asked: Asked) -> Choice | None:
    if found := re.fullmatch(_LETTER, text):
        is_variable = asked.maths and text.islower() and len(text) == 1
        letters = found[1].upper() if asked.options or not is_variable else ""
    else:
        letters = text if asked.options and text == "".join(sorted(set(text))) else ""
    listed = not asked.options or set(letters) <= asked.options.keys()
    return Choice(frozenset(letters)) if letters and listed else None


def _qualified(text: str, asked: Asked, depth: int) -> Value | None:
    """A negation, a bound, a range, or a hedge between values."""
    if (found := _NOT.fullmatch(text)) and not re.search(r"[,;] (?:it|but)\b", text):
        denied = re.split(" nor ", found[1] or found[2])[:9]
        return Qualified("not", tuple(phrase_of(each, asked, depth) for each in denied))
    bounds = [(how, rf"(?:{each}) ?(.+)") for how, each in BOUNDS.items()]
    bounds += [(how, rf"(.+?),? ?\(?(?:{each})\)?") for how, each in BOUNDS_AFTER.items()]
    for how, pattern in bounds:
        found = re.fullmatch(pattern, text, re.IGNORECASE)
        limit = value_of(found[1], asked, depth) if found else None
        if isinstance(limit, Number | Moment | Formula):
            return Qualified(how, (limit,))
    if found := _RANGE.fullmatch(text):
        start, end = found[1] or found[3], found[2] or found[4]
        if re.fullmatch(r"\d{4}-\d\d", text):
            end = start[:2] + end
        if (low := quantity_of(start, asked)) and (high := quantity_of(end, asked)):
            return Qualified("between", (low, high)) if low.nouns <= high.nouns else None
    if asked.options and re.fullmatch("[A-Z](?:/[A-Z])+", text):
        text = text.replace("/", " or ")
    parts = re.split(_OR, re.sub(r"(?i)\Aeither |\((?=or )(.*)\)\Z", r"\1", text))
    if len(parts) == 1 or not all(map(_is_balanced, parts)) or len(parts) > 9:
        return None
    values = [phrase_of(each, asked, depth) for each in parts]
    if isinstance(values[0], Assigned) and any(isinstance(each, Words) for each in values):
        return None
    names = {each.name.split("_")[0] for each in values if isinstance(each, Assigned)}
    if isinstance(values[0], Assigned) and len(names) == 1:  # roots, or the parts of a solution set
        are_intervals = all(isinstance(unnamed(each), Items) for each in values)
        return _items(values, "union" if are_intervals and re.search("[<>≤≥]|[lg]e", text) else "")
    if all(restates(values[0], *each, asked) for each in zip(values[1:], parts[1:], strict=True)):
        return values[0]
    words = [each.text for each in values if isinstance(each, Words)]
    # The "or" of a sentence or a name is no hedge.
    if any(re.search(r"\d|( \S+){3}", each) for each in words) or (words and "(or " in text):
        return None
    if 0 < len(words) < len(values) and not asked.options:
        return None
    return Qualified("either", _items(values, "").values)


def _is_balanced(text: str) -> bool:
    return text.count("(") <= text.count(")") + text.count("]")


def _items(values: list[Value], brackets: str) -> Items:
    """A list within a set or a list, as a ± makes, is part of it."""
    flat: list[Value] = []
    for each in values:
        inner = unnamed(each)
        is_part = isinstance(inner, Items) and not inner.brackets and brackets in ("", "{}")
        flat += inner.values if isinstance(inner, Items) and is_part else [each]
    return Items(tuple(flat), brackets)


def _all(parts: list[str], asked: Asked, depth: int) -> list[Value] | None:
    values = [value_of(each, asked, depth) for each in parts]
    return [each for each in values if each] if all(values) else None


def _listed(text: str, asked: Asked, depth: int) -> Value | None:
    for separator, brackets in ((_AND, ""), (r"\\cup(?![a-z])|\u222a|(?<=[)\]]) ?U ", "union")):
        parts = [each for each in split_outside_brackets(text, separator)[::2] if each]
        follows = any(CONCLUDES.match(x) or re.match(r"[\d$(][^a-z]*=", x) for x in parts[1:])
        if len(parts) > 1 and not follows and (values := _all(parts, asked, depth)):
            choices = [each for each in values if isinstance(each, Choice)]
            if len(choices) == len(values) and not asked.says(IN_ORDER):
                return Choice(frozenset().union(*(each.letters for each in choices)))
            if isinstance(values[0], YesNo) and len(set(values)) == 1:
                return values[0]
            kinds = {type(each) for each in values}
            if len(kinds) == 1 or kinds <= {Number, Formula, Assigned, Items}:
                return _items(values, brackets)
    return None


def _bracketed(text: str, asked: Asked, depth: int) -> Value | None:
    if not (found := inside_brackets(matrix_as_lists(text))):
        return None
    brackets, inner = found
    comma = ", " if re.search(r"\d,\d{3}\b.*, ", inner) else "," if "," in inner else ";"
    parts = split_outside_brackets(inner, comma)[::2]
    if len(parts) == 1 and brackets in ("()", "[]", "{}"):
        is_grouping = brackets != "{}" and not asked.says(r"\blist\b|\barray\b|\bprint")
        value = None if re.match(r"[$€£]", inner) else value_of(inner, asked, depth)
        return value if is_grouping or not value else _items([value], brackets)
    values = _all(parts, replace(asked, maths=True, options={}), depth)
    return _items(values, brackets) if values and len(values) > 1 else None


def _related(text: str, asked: Asked, depth: int) -> Value | None:
    """What an equation or inequality says of one name, or the result of a sum."""
    asked = replace(asked, maths=True, options={})
    exact, *rounded = split_outside_brackets(text, r"\\approx")[::2]
    if rounded:
        stands_for_it = is_a_name(exact) and exact != r"\pi"
        is_general = letters_in(exact.rpartition("=")[2]) and not letters_in(rounded[-1])  # as πd
        if not stands_for_it and (is_general or asked.says(_ROUNDS) or asked.quotes(exact)):
            exact = rounded[-1]
        return value_of(f"{exact}={rounded[-1]}" if stands_for_it else exact, asked, depth)
    first, *rest = split_outside_brackets(text, r"=|\\in(?![a-z])")[::2]
    if not rest:
        return _interval(text, asked, depth)
    if any(map(STARTS_ANOTHER.search, rest[:-1])):
        return None
    result = quantity_of(first, asked) if len(rest) == 1 else None
    if result and result.amount not in asked.numbers and not quantity_of(rest[0], asked):
        first, rest = rest[0], [first]  # the result, and then its sum
    value = value_of(rest[-1], asked, depth)
    if is_a_name(first):
        is_solved = not isinstance(value, Formula) or first not in letters_in(value.latex)
    else:
        is_the_task = asked.quotes(first) and "=" not in asked.request
        is_solved = is_the_task or is_working([first, *rest[:-1]]) or "matrix" in rest[-1]
    equation = formula_of(f"{first}={rest[-1]}", True)
    return Assigned(re.sub("[ {}]", "", first), value, equation) if value and is_solved else None


def _interval(text: str, asked: Asked, depth: int) -> Value | None:
    parts = split_outside_brackets(text, _RELATION)
    falling = {sign[0] == ">" or "g" in sign for sign in parts[1::2]}
    if len(parts) not in (3, 5) or len(falling) > 1:
        return None
    parts = parts[::-1] if falling.pop() else parts
    names = [index for index, each in enumerate(parts) if re.fullmatch(_VARIABLE, each)]
    if len(names) != 1 or (len(parts) == 5 and names != [2]):
        return None
    if len(parts) == 3:
        parts = [r"-\infty", "<", *parts] if names == [0] else [*parts, "<", r"\infty"]
    low, opening, name, closing, high = parts
    if not (ends := _all([low, high], asked, depth)) or name in re.sub(r"\\[a-z]+", "", low + high):
        return None
    brackets = "(["[len(opening) > 1] + ")]"[len(closing) > 1]
    return Assigned(name, Items(tuple(ends), brackets), formula_of(text, True))


def _formula(text: str, asked: Asked, depth: int) -> Value | None:
    signed = re.split(r"\\pm(?![a-z])|±|\+/-", text)
    if len(signed) == 2:
        both = _all([sign.join(signed) for sign in "+-"], asked, depth + 1)
        return _items(both, "") if both else None
    # A unit that is a word or has a space before it is not a product of variables.
    measured = re.fullmatch(rf"(.*[\d}})iπ]) ((?=\w\w){UNIT})|(.*[\d}})])(°)", text)
    takes_degrees = measured and measured[4] and re.search("sin|cos|tan|cot|sec|csc", text)
    formula = measured and formula_of(measured[1] or measured[3], asked.maths)
    if measured and formula and not takes_degrees:
        unit = quantity_of(f"1 {measured[2] or measured[4]}", asked)
        return replace(formula, unit=unit.unit if unit else "")
    return formula_of(text, asked.maths or asked.wanted == "formula")
