"""Bring a formula to one LaTeX spelling, and split it where no bracket is open."""

import re
import unicodedata

from assay.answers.short.patterns import lazy
from assay.answers.short.units import UNIT
from assay.answers.short.values import Formula

MAX_FORMULA_CHARS = 400

FUNCTIONS = "arcsin|arccos|arctan|sinh|cosh|tanh|sin|cos|tan|cot|sec|csc|log|ln|exp|sqrt|pi"
_COMMANDS = {each: unicodedata.name(each).split()[-1].lower() for each in "αβγδεθμπρστφω"}
_COMMANDS |= {"λ": "lambda", "∞": "infty", "√": "sqrt", "∛": "sqrt[3]", "±": "pm", "≈": "approx"}
_COMMANDS |= {"≤": "le", "<=": "le", "≥": "ge", ">=": "ge", "≠": "ne", " != ": "ne"}
_COMMANDS |= {"∈": "in", "\N{UNION}": "cup"}
_SYMBOLS = {symbol: f"\\{name} " for symbol, name in _COMMANDS.items()}
_SYMBOLS |= {"**": "^", "×": "*", "·": "*", "⋅": "*", "÷": "/", "ₙ": "_n"}
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹ⁿ", "-0123456789n")
_GROUP = r"\(((?:[^()]|\([^()]*\))*)\)"
_SPELLINGS = [
    (lazy(pattern), replacement)
    for pattern, replacement in (
        (rf"(?<![\\A-Za-z])({FUNCTIONS})(?![a-z]{{2}}|[aeg-mo-s])", r"\\\1 "),
        (r"\\(sin|cos|tan|cot|sec|csc|ln)(?=[x-z]\b)", r"\\\1 "),
        (r"\b(?i:infinity|inf)\b(?<!\\inf)", r"\\infty "),
        (r"\\(le|ge|ne)q(?:slant)?(?![a-z])", r"\\\1 "),
        (r"\\[lr]?vert(?![a-z])", "|"),
        (r"\\lt\b", "<"),
        (r"\\gt\b", ">"),
        (r"\\(?:cdot|times)(?![a-z])|(?<=\d) x (?=\d)", "*"),
        (r"\\div\b", "/"),
        (r"\+ ?(?=\\infty)", ""),
        *[(rf"(\\sqrt(?:\[3\])?|\^) *{_GROUP}", r"\1{\2}")] * 2,
        (r"(\\sqrt(?:\[3\])?|\^|_) *(-?\d+(?:\.\d+)?|[A-Za-z]|\\pi)", r"\1{\2}"),
        (r"\\frac *(\d|\\pi)", r"\\frac{\1}"),
        (r"(\\frac *\{[^{}]*\}) *(\d|\\pi)", r"\1{\2}"),
        (r"(\\[A-Za-z]+ (?=[A-Za-z])|\d (?=\d))| ", r"\1"),
    )
]
_COMMAND = lazy(r"\\(?:begin|end)\{\w+\}|\\[A-Za-z]+")
_WORD = lazy(
    r"[A-Za-z]{4}|(?=[A-Za-z]{0,2}[aeiouAEIOU])(?!abc)[A-Za-z]{3}|[^\x00-\x7f°]|[\"#$@?]"
    r"|\b(?:or|is|of|to|in|at|by|on|no|so|if|it|as|we|he)\b"
)
_IS_MATHS = lazy(r"[\\^=<>]|_\{|\d ?[a-z(!]|[\w)] ?[-+*/] ?[\w(]|\|.+\||\A- ?[a-z(]|\w\(.+\)")
_IS_A_NAME = lazy(
    r"(?:\(?[A-Z][a-z]?(?:\)?_?\{?[\d₀-₉]+\}? ?)*+\)?){2,}"
    r"|[A-Z]+-?\d+[A-Za-z]*|[A-Z]+[-/][A-Z]{2,}|\d+0s|\d+[A-Z]+"
)
_FIGURE = r"m?\\[a-z]+ ?[A-Z]{0,3}|\\overline\{[A-Z]{2}\}|\[[A-Z]{3,6}\]"
_SYMBOL = rf"(?:{_FIGURE}|[A-Za-z]{{1,3}})(?:_\{{?\\?\w+\}}?)?'*(?:\((?:[A-Za-z]|\d[\d, ]*)\))?"
_NAME = rf"{_SYMBOL}|\\frac\{{d[a-z]\}}\{{d[a-z]\}}|d[a-z]/d[a-z]|\([a-z](?:, ?[a-z])+\)"
_OPERATES = r"\\(?:int|lim|det|frac\{d\})|∫|d/d[a-z]|[fgh]\^\{?-1"
# Between two equals signs, the start of another statement, as in "x = 4 when y = 7".
STARTS_ANOTHER = lazy(
    r"\b(?:if|when|where|for|or|lor|vee|land|wedge|forall)\b|\\\\|(?:[,;]|\A-?[\d./]+ (?![gms])"
    rf"|(?<![\\\w])(?!{FUNCTIONS}|so|thus|hence)[^\W\d]{{2,}} ) ?[a-z](?:_\S+|\([a-z]\))?\Z"
)
_REALS = r"(?:\\mathbb ?\{?R\}?|\u211d|(?i:all real numbers))"
_SIGN = r"(?:[<>]=?|[≤≥]|\\[lg]eq?)"
_BOUNDED = rf"\1 ?{_SIGN}[-\d./ ]+|[-\d./ ]+{_SIGN} ?\1 ?{_SIGN}[-\d./ ]+"
# Other notations for a number, a tuple or a set of numbers. Each is for all of a text.
_NOTATIONS = [
    (lazy(rf"\A(?:{pattern})\Z"), replacement)
    for pattern, replacement in (
        (r"(-?\d*\.\d*)\\(?:overline|bar|dot) ?(?:(\d)|\{(\d+)\})", r"\1\\overline{\2\3}"),
        (r"(-?\d*\.\d{0,9}?)(\d{1,6}?)\2{2,}(?:\.\.\.|…|\\[lc]?dots)", r"\1\\overline{\2}"),
        (r"\((\d\w*)\)_\{?(\d+)\}?|(\d\w*) \(?(?:in )?base (\d+)\)?", r"\1\3_\2\4"),
        (r"[A-Z]['\u2032]?(\(-?\d[^()]*,.*)|(\([^()]*,[^()]*\))\^\{?(?:T|\\top)\}?", r"\1\2"),
        (rf"\\?\{{ ?([a-z]) ?(?:(?:\\in|∈) ?{_REALS} ?)?(?:\\mid|[|:]) ?({_BOUNDED})\\?\}}", r"\2"),
        (rf"((?:[a-z] ?(?:\\in|∈) ?)?){_REALS}", r"\1(-\\infty, \\infty)"),
        (r"(.*(?:\\pi|π)[^,]*?),? (?:for |where )?[kn] ?(?:\\in|∈) ?\\mathbb\{Z\}", r"\1"),
    )
]


def in_usual_notation(text: str) -> str:
    """The text, or the same value in a notation that the parsers know."""
    for pattern, replacement in _NOTATIONS if len(text) <= MAX_FORMULA_CHARS else ():
        text = pattern.sub(replacement, text).strip()
    return text


def spelled(text: str) -> str:
    """The text with LaTeX for its mathematical symbols."""
    for symbol, latex in _SYMBOLS.items():
        text = text.replace(symbol, latex)
    text = re.sub("[₀-₉]", lambda digit: f"_{ord(digit[0]) - ord('₀')}", text)
    return re.sub("[⁻⁰¹²³⁴-⁹ⁿ]+", lambda run: f"^{{{run[0].translate(_SUPERSCRIPTS)}}}", text)


def formula_of(text: str, maths: bool) -> Formula | None:
    """None if it holds a word. Only in `maths` is a letter or two enough."""
    latex = spelled(text)
    if not text or len(text) > MAX_FORMULA_CHARS or (not maths and _IS_A_NAME.fullmatch(text)):
        return None
    for pattern, replacement in _SPELLINGS[:-1]:
        latex = pattern.sub(replacement, latex)
    if _WORD.search(_COMMAND.sub(" ", latex)) or re.search(r"\. |\w \([^()]*\d[^()]*\)\Z", text):
        return None
    if not _IS_MATHS.search(latex) and not (maths and re.fullmatch(r"[a-z]|\d+[A-Z]", latex)):
        return None
    spaces, kept = _SPELLINGS[-1]
    return Formula(spaces.sub(kept, " ".join(latex.split())))


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """As `re.split` with one group, so the separators are at the odd places."""
    parts, start, depth = [], 0, 0
    for each in re.finditer(
        rf"(?P<opens>[(\[{{]|\\begin)|(?P<closes>[)\]}}]|\\end)|{separator}", text
    ):
        depth += bool(each["opens"]) - bool(each["closes"])
        if depth < 0:
            return [text]
        if depth == 0 and not each["opens"] and not each["closes"]:
            parts += [text[start : each.start()].strip(), each[0].strip()]
            start = each.end()
    return [*parts, text[start:].strip()]


def inside_brackets(text: str) -> tuple[str, str] | None:
    """The pair of brackets around all of the text, and what is between them."""
    text = text.replace(r"\langle", "⟨").replace(r"\rangle", "⟩")
    found = re.fullmatch(r"\\?([(\[{⟨<])(.+?)\\?([)\]}⟩>])", text)
    if not found:
        return None
    depth = 0
    for character in found[2]:
        depth += (character in "([{") - (character in ")]}")
        if depth < 0:
            return None
    return None if depth else ((found[1] + found[3]).replace("⟨⟩", "<>"), found[2].strip())


def matrix_as_lists(text: str) -> str:
    """A matrix as a list of its rows, and a single column as a vector. Other text stays."""
    array = r"(?:\\left)?[(\[]? ?\\begin\{array\}\{[clr]+\}(.+)\\end\{array\} ?(?:\\right)?[)\]]?"
    matrix = r"\\begin\{[pb]matrix\}(.+)\\end\{[pb]matrix\}"
    found = re.fullmatch(matrix, text) or re.fullmatch(array, text)
    if not found or r"\end" in found[1]:
        return text
    rows = [each.replace("&", ", ") for each in found[1].split("\\\\") if each.strip()]
    return f"[[{'], ['.join(rows)}]]" if "&" in text else f"⟨{', '.join(rows)}⟩"


def is_a_name(text: str) -> bool:
    return bool(
        re.fullmatch(_NAME, text) and (re.match(_FIGURE, text) or formula_of(f"{text}=1", True))
    )


def letters_in(latex: str) -> list[str]:
    return re.findall("[A-Za-z]", re.sub(r"\\[a-z]+|(?<=\d) x ", "", latex))


def is_working(sides: list[str]) -> bool:
    """Whether the sides of an equation before its last are only to be worked out, not solved."""
    text = re.sub(rf"(?<=\d)(?: |(?=°)){UNIT}|(?<=\d)x(?=\d)", "", " ".join(sides))
    text = re.sub(rf"{FUNCTIONS}|\b(?:[A-Z]|[a-z]{{3,}})\([^()]*\)", "", text)
    is_a_sum = re.search(r"[\d(]", sides[0]) and not (letters_in(text) or re.search("[:,] ", text))
    return bool(is_a_sum or re.match(_OPERATES, sides[0]))
