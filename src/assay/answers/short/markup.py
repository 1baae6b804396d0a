"""Remove the Markdown, LaTeX and typography that say nothing about an answer."""

import re
import unicodedata

from assay.answers.short.cues import NEGATION
from assay.answers.short.patterns import lazy

BULLET = r"[ \t]*(?:[-*•]|\d{1,2}[.)]) +"
_WRAPPERS = (
    *((mark, mark) for mark in ("**", "*", "`", "$$", "$")),
    (r"\(", r"\)"),
    (r"\[", r"\]"),
)
_TYPOGRAPHY = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–\u2010\u2011‘’“”\u2044\u066b\u2012\ufe63", "----''\"\"/.--", "\u200b\ufe0f\ufeff"
)
_STYLE = r"\\(?:text(?:bf|it|rm|tt|sf|normal)?|mbox)"
_MATH_STYLE = r"\\(?:math(?:rm|bf|it|sf)|boldsymbol|bm|operatorname|boxed|fbox|underline)"
_ARGUMENT = r" ?\{((?:[^{}]|\{[^{}]*\})*)\}"
_REWRITES = [
    (lazy(pattern), replacement)
    for pattern, replacement in (
        (r"~~[^~]+~~", ""),
        (r"(?<!\\)\\(?=\\(?:[dt]?frac|sqrt|pi|text|left|right|times|cdot|infty))", ""),
        (r"\\(?:text)?color\{\w+\}|\\(?:[Ll]arge|[Hh]uge|bf|rm|mathbf(?= ))(?![a-z]) ?", ""),
        (r"\\hspace\{\w+\}|(?<=\\\\)\[\w+(?:mm|pt|e[mx])\]|(?<=\d)\\\Z|(?<=,)\\(?=[-\d])", " "),
        (r"(?<!\S)—(?=\$?\d)", "-"),
        (r"</?(?:b|i|u|em|strong|code|p)>|[✅✔✓☑🎉👍😊🙂👉🎯✨]", ""),
        (r"(?<![\w)])\*\*+|\*\*+(?![\w(-])|`|(?<=[^\x00-\x7f])\*\*|\*\*(?=[^\x00-\x7f])", ""),
        (r"(?<![\w)*])([*_]|__(?![a-z]+__))(?=[^\s_])([^*_]+)(?<=\S)\1(?!\w)", r"\2"),
        (r"\$\$|(?<!\\)\\[()\[\]]|\\(?:left|right|[bB]igg?[lr]?|displaystyle)(?![a-z])|\\!", ""),
        (r"(?<!\\)\$((?:\\\$|[^$])*?)(?<!\\)\$(?!\d)", r"\1"),
        (r"(?<!\\)\\[,;: ]|\\q?quad\b|(?<=[\w}])~", " "),
        (r"\\([$%&#])| ?\{(,) ?\}", r"\1\2"),
        (r"\\[dtc](frac|binom)", r"\\\1"),
        (r"\{([^{}]+)\\over(?![a-z])([^{}]+)\}", r"\\frac{\1}{\2}"),
        (r"\{([^{}]+)\\choose([^{}]+)\}", r"\\binom{\1}{\2}"),
        (r"(?:(?<=\})|(?<=\\pi)) ?\\(?:text|mathrm)\{ ?m\b", r"\\text{metres"),  # not a variable
        (_STYLE + _ARGUMENT, r" \1"),
        *[(_MATH_STYLE + _ARGUMENT, r"\1")] * 2,
        (_STYLE + _ARGUMENT, r" \1"),
        (r"\^ ?\{? ?\\circ(?: ?\})?|\\(?:text)?degree\b|º", "°"),
        (r"(?<=\d)(?=[¼-¾⅐-⅞])", " "),
        (r"\A\s*\$(?=[(A-Z][A-Z]?\)?\W*\Z)", ""),
    )
]
_SOFTENERS = (
    r"(?:so|thus|therefore|hence|well|ok|okay|sure|of course),? ",
    r"I(?: would|'d)? (?:think|believe|say|guess)(?: that)? ",
    r"(?:I'm|I am) not (?:\w+ )?(?:sure|certain),? but ",
    r"(?:it|that|this|the statement)(?:'s| is| was| (?:would|will|must|should) be) ",
    r"(?:probably|(?:most )?likely|maybe|perhaps|clearly|indeed|actually|simply|exactly|equal to) ",
    r"definitely (?!not\W*\Z)|both (?=.* and )",
    r"(?:about|around|approximately|approx\.?|roughly|circa|just|only) (?=\W?\d|\\)",
    r"(?:≈|~|=|∴|\\approx|\\therefore|大?约) ?|: ?|, ",
    r"[•*] |- (?=(?-i:[A-Z][a-z]+\b))",  # a bullet, and not a minus sign
)
_BEFORE = lazy(f"(?i)(?:{'|'.join(_SOFTENERS)})+")
_AFTER = lazy(
    r"(?i)(?:, I (?:think|believe)| is (?:the )?(?:correct|right|best|final)(?: answer| option"
    r"| choice| one)?| is the answer| ?입니다| ?です|(?<!\.)[.。]|[, ])\Z"
)
_QUOTED = lazy(
    r"\"([^\"]+)\"|'([^']+)'|「(.+)」|\[([A-Z][A-Za-z ]+)\]|<([^<>,a-z][^<>,]*|[a-z]+ [a-z ]+)>"
)
_EQUATIONS = lazy(r"\\begin\{(?:align|equation|cases)[a-z*]*\}((?:[^&]|& ?=)+)\\end\{[a-z*]+\}")
_GROUPED = lazy(r"-?\d{1,3}(,\d{3})+(\.\d+)?")


def unwrapped(text: str) -> str:
    """The text without the emphasis, backticks or mathematics delimiters around all of it."""
    for _ in range(6):
        text = text.strip()
        for opening, closing in _WRAPPERS:
            for end in (closing, closing + "."):
                inner = text[len(opening) : -len(end)]
                is_wrapped = text.startswith(opening) and text.endswith(end) and inner.strip()
                if is_wrapped and closing not in inner.strip("*").replace(r"\$", ""):
                    text = inner
    return text.strip()


def stressed_in(text: str) -> list[str]:
    """The spans in bold or backticks, or else titles in italics. "**Step 1:**" is only a label."""
    spans = [*re.finditer(r"`([^`]+)`|\*\*((?:[^*]|\*(?!\*))+)\*\*:?", text)]
    spans = spans or [*re.finditer(r"(?<!\S)\*([A-Z][^*]+\w)\*(?!\w)", text)]
    return [
        each[each.lastindex or 0]
        for each in spans
        if not each[0].rstrip("* ").endswith((":", "："))
    ]


def on_one_line(text: str) -> str:
    """A list with bullets becomes one with commas, and a line that leads in to a block goes."""
    if rows := _EQUATIONS.fullmatch(text):
        text = re.sub(r"\\\\(?=\s*&\s*=)|&", "", rows[1].strip().rstrip("\\")).replace("\\\\", ", ")
    lines = [each for each in text.splitlines() if each.strip()]
    if len(lines) > 1 and re.search(r"[:：]\**\Z", lines[0]) and not re.search(NEGATION, lines[0]):
        lines = lines[1:]
    if len(lines) > 1 and all(re.match(BULLET, each) for each in lines):
        return ", ".join(unwrapped(re.sub(BULLET, "", each, count=1)) for each in lines)
    are_assignments = all(re.match(r"\$?[a-z]\w? ?=", each) for each in lines)
    return (", " if are_assignments else " ").join(lines)


def plain(text: str) -> str:
    """One line of text, with ASCII punctuation and no styling."""
    text = " ".join(text.translate(_TYPOGRAPHY).split())
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = re.sub("[¼-¾⅐-⅞℃℉]", lambda sign: unicodedata.normalize("NFKC", sign[0]), text)
    return " ".join(text.translate(_TYPOGRAPHY).split())


def tidied(answer: str) -> str:
    """The form of an answer that is shown and stored. It is not the one that is compared."""
    # Full-width forms become ASCII; NFKC on the rest would turn 2³ into 23.
    answer = re.sub(r"[\uff01-\uff5e]", lambda wide: unicodedata.normalize("NFKC", wide[0]), answer)
    answer = re.sub(r"\\text\{([^{}]*)\}", r"\1", answer).replace("\\$", "$").replace("−", "-")
    answer = " ".join(answer.split()).lstrip("*_`$ ").rstrip("*_`$.。 ")
    answer = re.sub(r"\A\\[(\[] ?(.*?) ?\\[)\]]\Z", r"\1", answer)
    # Small models keep the brackets of "<the final answer>". A tag or a vector keeps its own.
    answer = re.sub(r"\A< ?\$?(-?\d[^<>,]*?) ?>\Z", r"\1", answer)
    if _GROUPED.fullmatch(answer):
        answer = answer.replace(",", "")
    if re.fullmatch(r"-?\d+\.\d+", answer):
        answer = answer.rstrip("0").rstrip(".")
    return answer


def bare(text: str) -> str:
    """The text without polite softening, quotation marks and its full stop."""
    for _ in range(3):
        opening = _BEFORE.match(text)
        text = (text[opening.end() :] or text) if opening else text
        text = _AFTER.sub("", text.strip())
        if quoted := _QUOTED.fullmatch(text):
            text = quoted[quoted.lastindex or 0].strip()
    return text
