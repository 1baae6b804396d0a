"""The words and the entities of a text, in English and Chinese, found without any model.

The index is built from these, so this is a stored format: a change needs the index rebuilt.
"""

import re
import unicodedata
from collections.abc import Iterator

_HAN = r"\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[{_HAN}]+|[^\W_{_HAN}]+")
_IS_HAN = re.compile(rf"[{_HAN}]")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_POSSESSIVE = re.compile(r"['’][sS]\b")
_QUALIFIER = re.compile(r"\s*[(（].*[)）]\s*\Z")
_BREAK = re.compile(rf"""[,;:!?()\[\]"“”`\n{_HAN}]|(?<=\w\w\w)\.|\.\s*\Z""")
_SUFFIX = re.compile(r"(?<=[a-z]{3})(?:ations?|ings?|ors?|ers?|ed|es|ies|ied|e|y|(?<![su])s)\Z")

COMMON = frozenset(
    """a about after all also an and any are as at be been before being both but by can could did
    do does for from had has have he her here him his how i if in into is it its many me more most
    much my no not of on or our same she should so some such than that the their them then there
    these they this those to us was we were what when where which while who whom whose why will with
    would you your
    的 了 是 在 和 与 或 也 都 就 吗 呢 吧 啊 我 你 他 她 它 们 这 那 哪 谁 个 请 有 什 么
    什么 怎么 如何 多少 哪里 哪个 为什 我们 一个 可以 应该 是否 请问
    几 要 能 会 需要 多久 怎样 必须 时候""".split()  # noqa: SIM905
)
_JOINING = frozenset("of the de la le du von van der da di del and in on for a to".split())  # noqa: SIM905
MAX_NAME_WORDS = 10


def tokens(text: str) -> list[str]:
    """Runs of letters or digits, with their case and without their accents."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", _POSSESSIVE.sub("", text)))
    return _TOKEN.findall(unicodedata.normalize("NFC", plain))


def canonical(text: str) -> str:
    return " ".join(tokens(text)).casefold()


def words(text: str) -> list[str]:
    """What BM25 matches: stems, and Chinese as single characters and pairs."""
    found: list[str] = []
    for token in map(str.casefold, tokens(text)):
        if _IS_HAN.match(token):
            found += [each for each in (*token, *_pairs(token)) if each not in COMMON]
        elif token not in COMMON:
            found.append(_SUFFIX.sub("", token))
    return found


def names(text: str) -> set[str]:
    """Capitalised phrases, whole and in their parts. Chinese has no capitals: its pairs serve."""
    found = set()
    for stretch in _BREAK.split(text):
        for phrase in _phrases(tokens(stretch)):
            cuts = [-1, *(i for i, word in enumerate(phrase) if word in _JOINING), len(phrase)]
            for at, start in enumerate(cuts):
                for end in cuts[at + 1 : at + 5]:
                    found.add(_trimmed(phrase[start + 1 : end]))
    for run in re.findall(rf"[{_HAN}]+", text):
        found.update(pair for pair in _pairs(run) if not COMMON & {pair, *pair})
    return found - {""}


def title_names(title: str) -> set[str]:
    """What an entry with this title is about: "Heat (1995 film)" is about "heat"."""
    plain = _QUALIFIER.sub("", title)
    found = {_trimmed(canonical(each).split()) for each in (title, plain, plain.partition(",")[0])}
    if _IS_HAN.match(plain):
        found |= names(plain)
    return found - {""}


def phrases(query: str) -> Iterator[str]:
    """Every short stretch of a query, since people type names in any case."""
    listed = canonical(query).split()
    for start, first in enumerate(listed):
        if _IS_HAN.match(first):
            ends = range(2, MAX_NAME_WORDS + 1)
            yield from (first[at : at + size] for at in range(len(first) - 1) for size in ends)
        elif first not in COMMON:
            for end in range(start + 1, min(start + MAX_NAME_WORDS, len(listed)) + 1):
                if listed[end - 1] not in COMMON:
                    yield " ".join(listed[start:end])


def _phrases(stretch: list[str]) -> Iterator[list[str]]:
    phrase: list[str] = []
    for token in [*stretch, "."]:
        if token[0].isupper() or (phrase and token in _JOINING):
            phrase.append(token.casefold())
        elif phrase:
            yield phrase[: 2 * MAX_NAME_WORDS]
            phrase = []


def _trimmed(phrase: list[str]) -> str:
    own = [index for index, word in enumerate(phrase) if word not in COMMON]
    name = " ".join(phrase[own[0] : own[-1] + 1]) if own else ""
    return name if len(name) > 1 else ""


def _pairs(run: str) -> list[str]:
    return [run[index : index + 2] for index in range(len(run) - 1)]


# Unrelated tasks share these, so they say nothing about a text's subject.
_TASK_WORDS = frozenset(
    words(
        "answer calculate compute explain find function give given list number please python "
        "question result return show solve take tell two use value write 计算 问题 回答 函数 编写"
    )
)


def subject_words(text: str) -> set[str]:
    """The words that say what a text is about: no numbers, and no single characters."""
    return {each for each in words(text) if len(each) > 1 and not each.isdigit()} - _TASK_WORDS


def overlap(text: str, other: str) -> tuple[float, float]:
    """How many of a text's subject words the other has too, and how many it has in all.

    Chinese pairs straddle words, so any two characters of the shared pairs count as one word.
    """
    own, theirs = subject_words(text), subject_words(other)

    def size(found: set[str]) -> float:
        pairs = {each for each in found if _IS_HAN.match(each)}
        return len(found - pairs) + len(set("".join(pairs)) - COMMON) / 2

    return size(own & theirs), size(own)
