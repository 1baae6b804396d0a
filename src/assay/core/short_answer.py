"""Read the final answer off the end of a plain-text reply."""

import re
import unicodedata

from assay.core.task import Kind

_TAIL_CHARS = 4000
_MARKER = re.compile(
    r"(?im)\banswer[*_ ]{0,3}(?:is[*_ ]{0,3})?:|答案[*_ ]{0,3}[是为]?[:：]|####(?=[^\n#]*\s*\Z)"
    r"|(?P<box>\\boxed\s*\{)"
)
_IN_A_SENTENCE = re.compile(r"(?im)(?:\banswer is\b|答案[是为])(?=[^\n]{1,80}\s*\Z)")
_NUMBER = re.compile(
    r"(?:(?<![\w)])-)?(?:\\[dt]?frac\{\d+\}\{\d+\}|(?:\d+(?:,\d{3}(?!\d))*(?:\.\d+)?"
    r"(?:[eE][-+]?\d+|/\d+)?|(?<!\w)\.\d+)(?: (?:thousand|[mb]illion)\b|[万亿])?)"
)
_WORDS = re.compile(r"(?<![\\A-Za-z])(?!sqrt)[A-Za-z]{3}|[\u4e00-\u9fff]")
_GROUPED = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d+)?")


def short_answer(reply: str, kind: Kind) -> str | None:
    r"""What follows the last `\boxed{}`, `Answer:`, `####` or `答案：`, normalised.

    A last line with "the answer is" will do too. For `math`, a reply with no marker gives its last
    number, and so does a marked sentence that holds just one.
    """
    if kind == "code":
        return None
    tail = reply[-_TAIL_CHARS:].replace("−", "-")
    for marker in reversed([*_IN_A_SENTENCE.finditer(tail), *_MARKER.finditer(tail)]):
        rest = tail[marker.end() :]
        found = _braced(rest) if marker.lastgroup else rest.lstrip("*_ \t\r\n").partition("\n")[0]
        if answer := normalise(found):
            if kind == "math" and answer.count("=") == 1:
                result = answer.partition("=")[2].strip()
                answer = normalise(result) if _NUMBER.fullmatch(result) else answer
            numbers = _NUMBER.findall(answer)
            if (
                kind == "math"
                and len(numbers) == 1
                and _WORDS.search(answer)
                and not marker.lastgroup
            ):
                return normalise(numbers[0])
            return answer
    numbers = _NUMBER.findall(tail) if kind == "math" else []
    if (
        numbers
        and not _WORDS.search(tail)
        and not re.search(r"(?i)[=\n]|(?<![\\a-z])[a-z]+ [a-z\d]", tail.strip())
    ):
        return normalise(tail)  # a bare formula
    return normalise(numbers[-1]) if numbers else None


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
    if _GROUPED.fullmatch(answer):
        answer = answer.replace(",", "")
    if re.fullmatch(r"-?\d+\.\d+", answer):
        answer = answer.rstrip("0").rstrip(".")
    return answer
