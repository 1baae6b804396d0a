"""What a question says about how its answers are to be read."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import takewhile
from string import ascii_uppercase

from assay.answers.short.formulas import spelled
from assay.answers.short.markup import plain
from assay.answers.short.numerals import NUMERAL, amount_of
from assay.answers.short.patterns import lazy
from assay.answers.short.units import UNIT, unit_named
from assay.answers.short.values import Sort

QUESTION_CHARS = 20_000

WORD = lazy(r"[^\W_]+(?:['.-][^\W_]+|,\d{3}|\(\w+\)\w*)*[+#]*")
FUNCTION_WORDS = frozenset(
    re.findall(
        r"\S+",
        "the a an of in on at to for from by with as and is are was were be been has have had do"
        " does did can will would must that that's this these those it it's they're its he she"
        " they his her"
        " their there here which what who whom whose where when how so therefore thus indeed"
        " actually correct right answer option choice name named called known located situated"
        " serves found"
        " use uses currently generally typically commonly officially mainly clearly lies"
        " el la le les der das de del du des von es est ist sont sind en un une richtig antwort",
    )
)
_IRREGULAR = {"wrote": "writ", "written": "writ", "author": "writ", "won": "win", "sung": "sang"}
_IRREGULAR |= {"fell": "fall", "began": "begin", "took": "tak", "made": "mak", "led": "lead"}
_IRREGULAR |= {"mountain": "mount", "peak": "mount", "sank": "sink", "built": "build"}
_IRREGULAR |= {"spoken": "speak", "two": "2", "three": "3", "four": "4", "five": "5", "ten": "10"}
_HEAD = lazy(
    r"\b(?i:which|what|name|qué|quel(?:le)?)(?: is| was| are)?(?: of)?(?: the| these)? ([a-zà-ÿ ]+)"
)
_CONTINENTAL = r"¿|\b(?:wie|welche[rs]?|ist|und|berechne|combien|quel(?:le)?|est|quant[oi]s?)\b"
_YES_OR_NO = lazy(r"(?i)(?:\A|[,:] )(?:is|are|do|does|did|can|will|was|were|has|must)\b")

_ON_A_LINE = lazy(r"(?m)^[ \t*-]{0,8}[(（]?([A-Za-z])[.):、）：][ *]*")
_IN_A_LINE = lazy(r"(?:(?<!\S)|(?<=[?。,;？，]))[(（]?([A-Z])[.):、）：] *")
_ASKS_FOR_A_NUMBER = lazy(
    r"(?i)\bhow (?:many|much|old|far|long|tall|fast)\b|\b(?:what|which) (?:year|percent)|多少"
)
_ASKS_FOR_A_UNIT = lazy(
    rf"\b(?:[Hh]ow many (?:more |total )?({UNIT})|(?:answer|[Ww]hat|[Hh]ow)\b[^.?]{{0,80}}? in "
    rf"({UNIT})(?=[?,.)]))"
)


@dataclass(frozen=True)
class Asked:
    """The setting in which an answer is read. `wanted` is the sort of value to look for."""

    text: str
    stem: str  # without the options
    request: str  # the sentence that asks
    options: dict[str, str]
    numbers: frozenset[Fraction | None]
    unit: str
    maths: bool
    wanted: Sort | None = None
    stressed: str = ""  # what the statement that is being read has in bold

    @classmethod
    @lru_cache(64)
    def of(cls, question: str, maths: bool) -> "Asked":
        text = question[-QUESTION_CHARS:]
        stem, options = _options(text)
        stem = plain(stem[-2000:])
        numbers = re.finditer(NUMERAL, stem)
        amounts = frozenset(amount_of(each)[0] for each in numbers if len(each[0]) < 50)
        units = [first or second for first, second in _ASKS_FOR_A_UNIT.findall(stem)]
        wanted: Sort | None = "number" if maths or _ASKS_FOR_A_NUMBER.search(stem) else None
        is_money = re.search(r"\$\d.*[Hh]ow much", stem) and not re.search(r"\bcents?\b", stem)
        unit = unit_named(units[-1]) if units else "dollar" if is_money else ""
        sentences = re.split(r"(?<=[\w\"')][.?]) (?=[A-Z])(?<![ .][A-Z]\. )", stem)
        asking = [each for each in sentences if "?" in each] or sentences[:1]
        request = re.sub(r"(?i)\W*(?:yes or no|true or false)\W*", " ", asking[-1]).strip()
        return cls(text, stem, request, options, amounts, unit, maths, wanted)

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.stem, re.IGNORECASE))

    def quotes(self, text: str) -> bool:
        """Whether the text is copied from what the question is about, and so is no answer."""
        pattern = " ?".join(map(re.escape, _spelling(text[:200]).replace(" ", "")))
        is_copied = re.search(rf"(?<![\w.^])0?{pattern}(?![\w^]|\.\d)", _spelling(self.request))
        return bool(is_copied) and not self.offered & set(stems_of(text))

    @property
    def is_yes_or_no(self) -> bool:
        return bool(_YES_OR_NO.search(self.request)) or self.says("true or false")

    @property
    def is_continental(self) -> bool:
        """Whether it is in a language that writes 1.234,5."""
        return self.says(_CONTINENTAL) and not self.says(r"\d\.\d\d?\b|\bthe\b|d[eé][cz]imal")

    @property
    def head(self) -> set[str]:
        """The stems of the sort of thing that is asked for: "river" in "Which river is it?"."""
        found = _HEAD.search(self.request)
        if not found:
            return set()
        words = list(takewhile(lambda each: each not in FUNCTION_WORDS, found[1].split()))
        return set(map(stem_of, words[: 2 if " the " in found[0] else 1]))

    @property
    def offered(self) -> set[str]:
        """The stems of the alternatives, as in "Is it red, green or blue?"."""
        found = re.search(r"(?:\w+, ){0,9}\b\w+(?: \(\w+\))?,? or (?:the |an? )?\w+", self.request)
        return set(stems_of(found[0])) if found else set()


def stem_of(word: str) -> str:
    word = word.casefold().removesuffix("'s")
    return _IRREGULAR.get(word) or re.sub(r"(?<=\w{3})(?:ing|ie[ds]|e[drs]|or|[esy])\Z", "", word)


def stems_of(text: str) -> list[str]:
    """The stems of the words that carry meaning, in order."""
    return [stem_of(each) for each in WORD.findall(text) if each.lower() not in FUNCTION_WORDS]


def _spelling(text: str) -> str:
    return re.sub(r"[{}]", "", re.sub(r"(?<=\d) x (?=\d)", "*", spelled(text)))


def _options(question: str) -> tuple[str, dict[str, str]]:
    """The text before the last list lettered from A, and the options in that list."""
    for pattern in (_ON_A_LINE, _IN_A_LINE):
        runs: list[list[re.Match[str]]] = [[]]
        for mark in pattern.finditer(question):
            if mark[1].upper() == "A":
                runs.append([mark])
            elif ascii_uppercase.index(mark[1].upper()) == len(runs[-1]):
                runs[-1].append(mark)
        if marks := next((run for run in reversed(runs) if len(run) > 1), None):
            ends = [*(mark.start() for mark in marks[1:]), len(question)]
            return question[: marks[0].start()], {
                mark[1].upper(): question[mark.end() : end].partition("\n")[0].strip(" ,;")
                for mark, end in zip(marks, ends, strict=True)
            }
    return question, {}
