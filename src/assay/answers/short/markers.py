r"""Find the part of a reply that a marker such as `Answer:` or `\boxed{}` introduces."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from assay.answers.short.markup import BULLET, unwrapped
from assay.answers.short.patterns import lazy

TAIL_CHARS = 12_000
MAX_MARKERS = 30

_THOUGHT = "think|thinking|thought|reasoning|scratchpad"
_THOUGHT_TAG = lazy(rf"(?i)<(/?)(?:{_THOUGHT})>")
_CONTROL_TOKEN = lazy(r"<\|\w{1,20}\|>(?:user\Z)?|(?:</s>|<eos>|<end_of_turn>)\Z|\r(?=\n)")
_ANSWER = (
    r"(?<![^\W_])(?:answers?|ans|antwort|réponse|respuesta|resposta|risposta|antwoord|odpowiedź"
    r"|ответ|відповідь|cevap|jawaban|jibu|svar|đáp án|الإجابة|الجواب|उत्तर"
    r"|(?:correct|best|my|final) (?:option|choice)|final result)"
    r"(?: (?:finale?|correct[ae]|corretta))?"
    r"|答案|答え|回答|正解|정답|คำตอบ|(?<!\w)[答답]"
)
_EMPHASIS = r"[*_]{0,3}"
_IS = (
    r"(?: to (?:this|the|your) \w+| here)?[*_ ]{1,4}"
    r"(?:is|are|(?:would|should|must|will) be|ist|lautet|est|es|é|è)\b"
    r"|'s(?= )|[是为為]|应该?[是为]|は|은"
)
_MARKER = lazy(
    r"(?im)(?P<box>\\(?:boxed|fbox|framebox)(?![a-z]) ?)|<(?P<tag>(?:final[_ -]?)?answer)>"
    rf"|(?P<label>(?:{_ANSWER})(?:{_IS}| \([\w ]{{1,20}}\))?{_EMPHASIS} ?[:：]"
    r"(?:[*_]{1,3}(?!\S))?"
    r"|####(?=[^\n#]{0,200}\s*\Z)|^[#* ]{1,9}(?:final )?answer[* ]{0,4}$"
    r"|^(?:final )?answer(?: ?=| ?[-—] | (?=[\d$]|\\[(\[])))"
    rf"|(?P<sentence>(?:{_ANSWER})(?:{_IS})(?:[*_]{{1,3}}(?!\S))?|故选|应选|所以选"
    r"|\bI(?:'d|'ll| would| will)? (?:pick|choose|go with)\b)"
)
# What comes just before a marker that does not give the writer's own answer.
_DISOWNED = lazy(
    r"(?i)(?:\b(?:if|whether|unless|suppose|assum(?:e|ing)|doubt|tempting|mistakenly|(?:might|may"
    r"|some|many|people|often) (?:think|say|assume|believe|claim)|(?:not|n't) (?:think|believe|say"
    r"|sure|mean|true))\b[^,.:;\n]{0,30}|\b(?:wrong|incorrect|naive|previous|initial|your|common"
    r"|student's|is to)[* ]+|['\"])\Z|n't (?:think|believe)[^,.:;\n]{0,30}\Z"
)
# A later sentence such as "Without the tax, the answer would be 5" does not replace an answer.
_SUPPOSES = lazy(r"(?i)\b(?:if|without|unless|otherwise|had)\b[^.\n]*\Z")
# "The answer is correct" speaks of an answer, and gives none.
_REMARK = lazy(
    r"(?i)\W*(?:(?:indeed|also|therefore|not) )?(?:(?:correct|right|wrong|incorrect|helpful|clear"
    r"|consistent|reasonable|based|verified|confirmed|unique|rounded|expressed|given|supported"
    r"|derived|obtained|found|as follows)\b|正确|对的)"
)
_PLACEHOLDER = lazy(
    r"(?i)[<\[](?:(?:the|your) [a-z ]+|(?:final )?answer)[>\]]\W*|[\s*_.…:]*(?<!\A\*)|\?+"
)
_FENCE = lazy(r"(?s)```(?:[\w+#-]*[ \t]*\n)?(.*?)(?:```|\Z)")
_DISPLAY = lazy(
    r"(?s)\\\[.*?\\\]|\$\$.+?\$\$|(?:\$|\\\() *\n.+?(?:\$|\\\))|\\begin.+?\\end.*?(?=\n|\Z)"
)
_LIST = lazy(rf"(?:[^\n]*[:：]\**\n+)?{BULLET}[^\n]*(?:\n+{BULLET}[^\n]*)+")
# Before a formula, a dash is a minus sign.
_LONE_BULLET = lazy(
    r"\A *\n\s*(?:[*•] |- (?=\**(?:[$€£]?\d[\d.,]*+(?![/^(\\\w])|(?!sqrt)[A-Za-z]{4}|[A-Z])))"
)
_ASSIGNMENTS = lazy(r"(?:\$?[a-z]\w? ?= ?[^\n=]{1,40}(?:\n|\Z)){2,}")
_LEAD_IN = lazy(r"[^\n]*[:：]\**\n+[^\n]+")
_SQL = lazy(r"(?:SELECT|WITH|INSERT|UPDATE|DELETE)\b[^\n]*(?:\n[^\n]+)*")
_JOINS_BOXES = lazy(r"(?P<either>\bor\b|或)|\band\b|[,，、;和]|\A\s*\Z")
_LAYOUT = lazy(r"\$|\\[()\[\]]|\\q?quad|\\text|[{}]")
# What lies just outside a box, and changes the value in it.
_BEFORE_A_BOX = lazy(
    r"(?:(?:\bnot|n't)(?: be)? |(?:(?<=: )|(?<=is ))"
    r"(?:at (?:least|most)|(?:more|less) than|(?:either )?\$?-?[\d.]+\$? or) )"
    r"(?=[$\\( ]*\Z)|(?:(?<![\w-])-|\d+|\\neq? ?|\\sqrt\{|\\frac(?:\{[^{}]*\})?\{)\Z"
)
_AFTER_A_BOX = lazy(r"\^\{?\d+\}?|\\pi|\\sqrt\{\d+\}| (?:thousand|[mb]illion)\b|")
# What makes a box only a part of a formula, or not the writer's own answer.
_OPERATOR = r"[+×÷]|\\(?:times|cdot|div|pm)(?![a-z])"
_SPOILS_BEFORE = lazy(
    rf"(?:{_OPERATOR}|[/^≤≥]|[\d)}}] ?-|[\w)}}] [<>]|\\(?:[lg]eq?|sin|cos|tan|ln|log)|\d\.(?=\Z)"
    r"|\(-?\d+,|(?:(?:wrong|incorrect) answer is|mistake gives|[Oo]r it could be)[ $\\(]*)[ {]*\Z"
)
_ON_A_CONDITION = r"(?:\$|\\\))?,? ?(?:only )?(?:if|unless) (?!you\b|we\b|I\b|my\b)"
_SPOILS_AFTER = lazy(
    rf" ?(?:{_ON_A_CONDITION}|{_OPERATOR}|[-/] ?\d|\\% ?\\text\{{ of)|!\$|\d|\\frac|[a-z]\b"
)
_BRACE = lazy(r"\\.|[{}]")
_ANSWER_KEY = lazy(r"(?i)(?:final[_ ]?)?answer|label|result|choice|答案")
_REMARK_KEY = lazy(r"(?i)reason|expla|confiden|thought|think|step|rationale|analysis|work")


@dataclass(frozen=True)
class Statement:
    """The text that a marker introduces, the sort of marker, and the rest of the reply."""

    text: str
    marker: Literal["box", "doubtful box", "label", "sentence", "fence"]
    after: str = ""


def stated_answer(reply: str) -> str | None:
    """The text that the last answer marker introduces, as written. None with no marker."""
    return next((each.text for each in statements(without_thoughts(reply))), None)


def without_thoughts(reply: str) -> str:
    """The reply without its reasoning in tags, even where only one of the pair is there."""
    kept: list[str] = []
    start: int | None = 0
    for tag in _THOUGHT_TAG.finditer(reply):
        if start is not None:
            kept = [] if tag[1] else [*kept[-9:], reply[start : tag.start()]]
        start = tag.end() if tag[1] else None
    shown = "".join([*kept, "" if start is None else reply[start:]])
    return _CONTROL_TOKEN.sub("", shown).strip()


def fenced(text: str) -> str | None:
    """The content, if the text is one fenced block."""
    found = _FENCE.match(text)
    return found[1].strip() if found and found.end() == len(text) else None


def is_only_a_marker(reply: str) -> bool:
    """As "Answer:" is, and the placeholder that a small model copies from its instructions."""
    if len(reply) > 100:
        return False
    marked = re.sub(r"(?i)</\w+>|\{\s*\}|\b(?:(?:the|my|final) )+(?=answer)", "", reply)
    rest, markers = _MARKER.subn("", marked)
    rest = rest.strip("#$* \n") if markers else rest
    return bool(_PLACEHOLDER.fullmatch(rest) or re.fullmatch(r"(?i)\W*answer\W*", rest))


def statements(reply: str) -> Iterator[Statement]:
    """What each marker introduces, from the last to the first."""
    if (field := _answer_field(fenced(reply) or reply)) is not None:
        yield Statement(field, "label")
        return
    tail = re.sub(r"\[(/?ANSWER)\]", r"<\1>", reply[-TAIL_CHARS:])
    markers = list(_MARKER.finditer(tail))[-MAX_MARKERS:]
    asides = []
    for index, marker in reversed(list(enumerate(markers))):
        before, rest = tail[max(marker.start() - 120, 0) : marker.start()], tail[marker.end() :]
        if marker["box"]:
            statement = _boxes(tail, [each for each in markers[: index + 1] if each["box"]])
        elif _DISOWNED.search(before):
            continue
        elif marker["tag"]:
            inside, *after = re.split(f"(?i)</{marker['tag']}>", rest, maxsplit=1)
            statement = _introduced(inside, "".join(after))
        elif marker["label"]:
            statement = _introduced(_without_its_closing(before, rest))
        elif _REMARK.match(rest):
            continue
        else:
            statement = _introduced(rest, in_a_sentence=True)
        if _PLACEHOLDER.fullmatch(statement.text[:200]):
            continue
        if marker["sentence"] and (_SUPPOSES.search(before) or statement.text.startswith("not ")):
            asides.append(statement)
        else:
            yield statement
    yield from asides


def _without_its_closing(before: str, rest: str) -> str:
    """`rest` without the end of a pair that opens before the marker, as in "[Answer: 5]"."""
    line, newline, later = rest.partition("\n")
    for opening, closing in ("**", "__", "()", "[]"):
        unpaired = line.count(closing) - (opening != closing) * line.count(opening)
        if before.lower().removesuffix("final ").endswith(opening) and unpaired == 1:
            return line.rstrip().removesuffix(closing) + newline + later
    return rest


def _introduced(rest: str, beyond: str = "", in_a_sentence: bool = False) -> Statement:
    """The first line of `rest`, or the block that starts there."""
    rest = re.sub(r"(?i)</(?:final[_ -]?)?answer>", "\n", rest)
    rest = rest if _LIST.match(rest.lstrip()) else _LONE_BULLET.sub("", rest)
    rest = rest.lstrip()
    if fence := _FENCE.match(rest):
        return Statement(fence[1].strip(), "fence", rest[fence.end() :] + beyond)
    blocks = (pattern.match(rest) for pattern in (_DISPLAY, _LIST, _SQL, _ASSIGNMENTS, _LEAD_IN))
    text = next((each[0] for each in blocks if each), rest.partition("\n")[0])
    if text.strip() in ("{", "["):
        text = rest.partition("\n\n")[0]
    after, text = rest[len(text) :] + beyond, text.strip()
    if text.count("**") == 1:  # the other half of the emphasis is before the marker
        text = re.sub(r"\A\*+|(?<!\*)\*{2,3}(?=\.?\Z)", "", text)
    if in_a_sentence and text.count("!") == 1:
        text = text.removesuffix("!")
    return Statement(unwrapped(text), "sentence" if in_a_sentence else "label", after)


def _boxes(tail: str, boxes: list[re.Match[str]]) -> Statement:
    """The last box, with those before it that are part of the same answer."""
    text, end = _boxed(tail, boxes[-1].end())
    start, seen = boxes[-1].start(), {text}
    for box in reversed(boxes[:-1]):
        earlier, earlier_end = _boxed(tail, box.end())
        gap = _LAYOUT.sub("", tail[earlier_end:start][:200]).strip()
        joins = list(_JOINS_BOXES.finditer(gap[:40])) if earlier_end <= start else []
        if not joins or len(gap) > 40 or re.search(r"\n|\.\s|\b(?:so|thus|but|then)\b", gap):
            break
        is_restated = "\n" in tail[earlier_end:start] and text in re.split("[ ={}]", earlier)
        if earlier not in seen and not is_restated:
            text = earlier + (" or " if any(each["either"] for each in joins) else ", ") + text
        start, seen = box.start(), seen | {earlier}
    ahead = tail[max(start - 30, 0) : start]
    before, beyond = _BEFORE_A_BOX.search(ahead), _AFTER_A_BOX.match(tail, end)
    is_doubtful = _SPOILS_BEFORE.search(ahead) or _SPOILS_AFTER.match(tail, end)
    if before and text:
        lead = re.sub(r"\An[o']t(?: be)?", "not", before[0])
        text = f"{lead}({text})" if lead == "-" or lead.isdigit() else lead + text
    text += beyond[0] if beyond and text else ""
    after = tail[end:].lstrip("$").removeprefix(r"\)").lstrip("\n")
    return Statement(unwrapped(text), "doubtful box" if is_doubtful else "box", after)


def _boxed(text: str, start: int) -> tuple[str, int]:
    """The content of the box whose argument is at `start`, and where it ends."""
    if not text.startswith("{", start):
        content = re.split(r"[\s$]", text[start : start + 50])[0]
        return content, start + len(content)
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return text[start + 1 : brace.start()], brace.end()
    return "", len(text)


def _answer_field(reply: str) -> str | None:
    """The answer in a JSON object that holds nothing else but remarks on it."""
    try:
        record = json.loads(reply, parse_float=str) if reply.startswith("{") else {}
    except (ValueError, RecursionError):
        return None
    keys = [key for key in record if not _REMARK_KEY.match(key)]
    if len(keys) != 1 or not _ANSWER_KEY.fullmatch(keys[0]):
        return None
    value = record[keys[0]]
    return str(value) if isinstance(value, str | int) and value != "" else None
