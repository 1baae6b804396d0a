"""Split a reply into sentences, and tell its argument from its headings, checks and courtesies."""

import re
from dataclasses import dataclass

from assay.answers.short.cues import CONCLUDES, NO_ABBREVIATION, word_count
from assay.answers.short.markup import BULLET, on_one_line, plain, stressed_in
from assay.answers.short.patterns import lazy

MAX_CHARS = 12_000
MAX_SENTENCE_CHARS = 2000
MAX_SENTENCES = 60

_BREAK = lazy(rf"(?:{NO_ABBREVIATION}\.|(?<!\d)!|\?)(?:\*\*)? +(?=[^a-z=])|[。！？]")
_DISPLAY = lazy(r"(?s)\$\$.{1,900}?\$\$|\\\[.{1,900}?\\\]")
_SHORT_LIST = lazy(rf"(?m)(?:^.*:\**\n+)?(?:^{BULLET}[^\n:]{{1,30}}(?:\n|\Z)){{2,}}")
_ITEM = lazy(rf"{BULLET}|\W{{0,3}}[A-Z][.):]\W* \w")
_STEP = lazy(r"(?i)\A\W*(?:step|paso|schritt|étape) \d+[.:)* ]+")
_HEADING = lazy(r"#+ .*|\*\*[^*]+\*\*:?|.{0,40}:\W*")
_COURTESY = lazy(
    r"(?i)\W*(?:(?:I )?hope|let me know|feel free|if you(?:'d| would| have| need| want)|happy to"
    r"|n'hésitez|如果|希望|(?:sure|ok|okay|certainly|of course|done|(?:great|good) question)?\W*\Z)"
    r"|.*\b(?:you|anything|help)\b.*\?\Z"
)
_CHECK = lazy(
    r"(?i)\W*(?:(?:(?:a )?(?:quick|sanity|double)|to|as a|let me|let's|(?:you|we) can)[ -])*"
    r"(?:check|verif|vérif|confirm|(?:substitut|plugg)[\w ]{1,20} back(?!.*[a-z] ?=[^=]*\Z)"
    r"|probe|comprob|验算|检验|验证)"
)
_CONFIRMS = lazy(r"[✓✔✅]|as (?:it should|expected|required)|checks out|which (?:matches|confirms)")
_DENIES_WHAT_FOLLOWS = lazy(r"(?i).*\b(?:not|wrong|incorrect|mistake)\b[^.]*:\Z")


@dataclass(frozen=True)
class Sentence:
    """A sentence as it was written and in plain text, with the rest of the reply."""

    text: str
    plain: str
    after: str
    is_item: bool  # of a list
    is_aside: bool


def sentences_of(reply: str) -> list[Sentence]:
    """Headings, tables and courtesies are left out. Checks are there, as asides."""
    text = reply if len(reply) <= MAX_CHARS else reply[-MAX_CHARS:].partition(" ")[2]
    text = _SHORT_LIST.sub(_as_a_sentence, _DISPLAY.sub(_as_lines, text))
    lines = [each.strip() for each in text.splitlines() if each.strip()][-MAX_SENTENCES:]
    found: list[Sentence] = []
    in_a_check = False
    in_a_list = bool(re.match(r".*\n(?:\W?[A-Z][.):]|[-*•]|2[.)]) |(?s:1[.)] .*\n2[.)] )", text))
    for index, line in enumerate(lines):
        is_a_heading = bool(_HEADING.fullmatch(line)) and index < len(lines) - 1
        in_a_check = in_a_check and not (is_a_heading and line.startswith(("#", "*")))
        is_item = bool(_ITEM.match(line)) and (index > 0 or in_a_list)
        line = re.sub(rf"\A(?:{BULLET}|#+ )", "", line) if is_item else line
        parts = _parts(_STEP.sub("", line))[-MAX_SENTENCES:]
        for at, part in enumerate(parts):
            said = plain(part[-MAX_SENTENCE_CHARS:])
            is_a_claim = CONCLUDES.match(said) or (stressed_in(part) and not is_a_heading)
            in_a_check = bool(found and _CHECK.match(said)) or (in_a_check and not is_a_claim)
            is_a_check = (in_a_check and ("=" in said or _CHECK.match(said))) or (
                _CONFIRMS.search(part) and not is_a_claim
            )
            is_denied = found and _DENIES_WHAT_FOLLOWS.match(found[-1].plain)
            is_layout = (is_a_heading and index and line[0] == "#") or line.startswith("| ")
            if len(lines) == len(parts) == 1 or not (is_layout or _COURTESY.match(said)):
                after = " ".join(parts[at + 1 :]) + "\n" + "\n".join(lines[index + 1 :])
                is_aside = bool(is_a_check or is_denied)
                found.append(Sentence(part, said, after, is_item, is_aside))
    return found[-MAX_SENTENCES:]


def _parts(line: str) -> list[str]:
    """A lone letter or a short word before a stop, as in "B. Rome", stays with what follows."""
    ends = [each.end() for each in _BREAK.finditer(line) if line.count("`", 0, each.end()) % 2 == 0]
    ends = [each for each in ends if not re.fullmatch(r"\W*[a-z]\W+", line[:each])]
    parts = (line[start:end].strip() for start, end in zip([0, *ends], [*ends, None], strict=True))
    return [each for each in parts if each]


def _as_lines(display: re.Match[str]) -> str:
    """Displayed mathematics on one line, or on one for each row of an aligned block."""
    text = " ".join(display[0].split())
    rows, blocks = re.subn(r"\\(?:begin|end)\{align\w*\*?\}", "", text[2:-2])
    return rows.replace("&", "").replace("\\\\", "\n") if blocks else text


def _as_a_sentence(block: re.Match[str]) -> str:
    """A list of short items is one answer, and a list of short steps is not."""
    lead = "" if re.match(BULLET, block[0]) else block[0].partition("\n")[0]
    items = block[0][len(lead) :]
    if re.search(r"(?m)\.$|\d\W* = ", items) or max(map(word_count, items.splitlines())) > 3:
        return block[0]
    return f"{lead} {on_one_line(items)}\n"
