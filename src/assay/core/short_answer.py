"""Read the final answer off the end of a plain-text reply."""

import re
import unicodedata

from assay.core.task import Kind

_TAIL_CHARS = 4000
_MARKER = re.compile(
    r"""(?im)(?<!['"])\banswer[*_ ]{0,3}(?:is[*_ ]{0,3})?:|答案[*_ ]{0,3}[是为]?[:：]"""
    r"|####(?=[^\n#]*\s*\Z)|^[#* ]+(?:final )?answer[* ]*$|(?P<box>\\boxed\s*\{)"
)
_IN_A_SENTENCE = re.compile(r"(?im)(?:\banswer is\b|答案[是为])(?=[^\n]{1,80}\s*\Z)")
_GOES_ON = re.compile(r"```|[^\n]*[:：]\**\n|(?:[-*•]|1[.)]) [^\n]*\n\s*(?:[-*•]|2[.)]) ")
_BETWEEN_BOXES = re.compile(r"\}(?:[\s$,，和或]|\\[()]|\band\b|\bor\b|\b\w ?=)+\Z")
_NUMBER = re.compile(
    r"(?:(?<![\w)])-|负|\b[Nn]egative |\A[Mm]inus |(?<=is )minus )?"
    r"(?:\\[dt]?frac\{\d+\}\{\d+\}|(?:\d+(?:,\d{3}(?!\d))*(?:\.\d+)?"
    r"(?:[eE][-+]?\d+|/\d+)?|(?<!\w)\.\d+)(?: (?:thousand|[mb]illion)\b|[万亿])?)"
)
_WORDS = re.compile(r"(?<![\\A-Za-z])(?!sqrt)[A-Za-z]{3}|[\u4e00-\u9fff]")
_CHANGES_IT = re.compile(
    r"(?i)\bnot\W+\d|\bor (?:more|less|fewer)\b|不是|半|以[上下]"
    r"|\d (?:pi|[ap]m|dozen|hundred|squared|cubed|halves|thirds|quarters|\w+ths)\b|\dk\b"
    r"|(?:\bthan|[<>≤≥≠√]|\btwice|\b(?:half|third|quarter|root|square|cube) of) ?\$?\d"
)
# Arithmetic up to its equals sign. It starts at a word's edge, and not in the middle of a formula.
_WORKING = re.compile(
    r"(?:\A|(?<=[A-Za-z]{2} )|(?<=[\u4e00-\u9fff:：]))[$(]*\d[-+*/×÷x$().,%=\d ]{2,200}="
)
_GROUPED = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d+)?")


def short_answer(reply: str, kind: Kind) -> str | None:
    r"""What follows the last `\boxed{}`, `Answer:`, `####` or `答案：`, normalised.

    A last line with "the answer is" will do too. For `math`, a marked sentence that holds one
    number gives that, and a reply with no marker gives its last number, or the one in bold.
    """
    answer = stated_answer(reply, kind)
    return sole_number(answer) or answer if answer and kind == "math" else answer


def stated_answer(reply: str, kind: Kind) -> str | None:
    """As `short_answer`, but with the words around a marked number."""
    if kind == "code":
        return None
    tail = reply[-_TAIL_CHARS:].replace("−", "-")
    if answer := marked_answer(tail):
        result = answer.partition("=")[2].strip()
        return normalise(result) if kind == "math" and _NUMBER.fullmatch(result) else answer
    if kind != "math" or not (numbers := numbers_in(tail)):
        return None
    if not _WORDS.search(tail) and not re.search(
        r"(?i)[=\n]|(?<![\\a-z])[a-z]+ [a-z\d]", tail.strip()
    ):
        return normalise(tail)  # a bare formula
    bold = _NUMBER.findall(" ".join(tail.strip().rpartition("\n")[2].split("**")[1::2]))
    return normalise(bold[0] if len(bold) == 1 and "=" not in tail[-80:] else numbers[-1])


def marked_answer(reply: str) -> str | None:
    tail = reply[-_TAIL_CHARS:]
    for marker in reversed([*_IN_A_SENTENCE.finditer(tail), *_MARKER.finditer(tail)]):
        rest = tail[marker.end() :]
        if marker.lastgroup:
            found = _braced(rest)
            before = tail[: marker.start()]
            if (
                "\\boxed" in before
                and (gap := _BETWEEN_BOXES.search(before[-40:]))
                and "\n" not in gap[0]
            ):
                boxes = re.split(r"\\boxed\s*\{", before.rpartition("\n")[2])[1:]
                found = ", ".join(dict.fromkeys([*map(_braced, boxes), found]))
        else:
            rest = re.sub(r"\A(?:[*_]{2}|[*_](?=\S)|\s)+", "", rest)
            found = rest if _GOES_ON.match(rest) else rest.partition("\n")[0]
        # A small model may copy the placeholder from its instructions.
        if (answer := normalise(found)) and not re.fullmatch(r"<(?:the|your) [a-z ]+>", answer):
            return answer
    return None


def sole_number(sentence: str) -> str | None:
    """The number in a sentence such as "She sells 145 rolls (168 - 23)", if there is just one.

    The working in "She sells 168 - 23 = 145 rolls" does not count.
    """
    aside = re.search(r"(?<=[\w%]) \([^()]*\)\Z", sentence)
    words = _WORKING.sub(_unless_it_is_no_sum, sentence[: aside.start()] if aside else sentence)
    numbers = _NUMBER.findall(words)
    if len(numbers) != 1 or changes_its_number(words) or "\\" in words.replace(numbers[0], ""):
        return None
    in_words = _WORDS.search(sentence) or (aside and re.search(r"[a-z]{2} \d", aside[0]))
    return normalise(_signed(numbers[0])) if in_words else None


def _unless_it_is_no_sum(working: re.Match[str]) -> str:
    """Not "3x =", nor a list such as "3, 1 + 1 =", whose first number is a claim."""
    text = working[0]
    is_a_sum = re.search(r"[\d)%] ?[-+*/×÷x] ?[$(]*\d", text) and not re.search(
        r"[,.] |x ?[-+=]", text
    )
    return " " if is_a_sum else text


def numbers_in(text: str) -> list[str]:
    return list(map(_signed, _NUMBER.findall(text[-_TAIL_CHARS:])))


def changes_its_number(sentence: str) -> bool:
    """As "less than 5" and "5 squared" do."""
    return bool(_CHANGES_IT.search(sentence))


def _signed(number: str) -> str:
    return re.sub(r"(?i)负|negative |minus ", "-", number)


def _braced(text: str) -> str:
    """The text up to the brace that closes one already open."""
    depth = 1
    for index, character in enumerate(text):
        depth += {"{": 1, "}": -1}.get(character, 0)
        if depth == 0:
            return text[:index]
    return ""


def normalise(answer: str) -> str:
    # Full-width forms become ASCII; NFKC on the rest would turn 2³ into 23.
    answer = re.sub(r"[\uff01-\uff5e]", lambda wide: unicodedata.normalize("NFKC", wide[0]), answer)
    answer = re.sub(r"\\text\{([^{}]*)\}", r"\1", answer).replace("\\$", "$")
    answer = " ".join(answer.split()).lstrip("*_`$ ").rstrip("*_`$.。 ")
    answer = re.sub(r"\A\\[(\[] ?(.*?) ?\\[)\]]\Z", r"\1", answer)
    # Small models keep the brackets of "<the final answer>". A tag or a vector keeps its own.
    answer = re.sub(r"\A< ?\$?(-?\d[^<>,]*?) ?>\Z", r"\1", answer)
    if _GROUPED.fullmatch(answer):
        answer = answer.replace(",", "")
    if re.fullmatch(r"-?\d+\.\d+", answer):
        answer = answer.rstrip("0").rstrip(".")
    return answer
