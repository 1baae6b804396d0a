"""What the prose around a block of code says of it: that it is the answer, or that it is not."""

import re
from typing import Literal

Role = Literal["answer", "aside", "example", "mistake"]


def _any_of(words: str) -> str:
    """An underscore stands for a space."""
    return f"(?:{'|'.join(words.split()).replace('_', ' ')})"


_THING = _any_of("""
    version code solution implementation approach attempt way one function query snippet example
    answer variant draft method script program try idea pattern logic definition form usage
""")
_FAULTY = _any_of("""
    wrong incorrect buggy broken faulty flawed bad mistaken erroneous failing defective problematic
    na[iï]ve original old older previous initial tempting unsafe insecure vulnerable non-?working
    inefficient unfixed uncorrected
""")
_SOUND = _any_of("""
    correct corrected fixed final updated revised right working better improved proper good safe
    efficient optimi[sz]ed
""")
_FAULT = _any_of("mistake error bug pitfall trap slip blunder gotcha misconception")
_NOT = r"(?:do not|don't|never|should not|shouldn't|must not|mustn't)"
_WRITE = r"(?:do|write|use|try|copy|implement)"
_FAILS = _any_of("""
    fails? breaks? crash(?:es)? (?:does|do|will|would|did)_not_work (?:doesn|won|wouldn|didn)'t_work
    (?:has|have|contains?|had)_(?:an?|the)_(?:[a-z-]+_)?(?:bug|mistake|error|flaw)
    (?:is|was|be|are|'s)_(?:[a-z]+ly_)?(?:wrong|incorrect|buggy|broken|flawed|a_mistake|too_slow)
    (?:is_not|isn't)_(?:right|correct)
""")
_WARNS = [
    rf"(?:what|how) not to {_WRITE}",
    rf"{_NOT} {_WRITE}(?: it)?(?: like)?(?: this| that| the following| it|\W*$)",
    rf"(?:common|typical|frequent|classic|usual|easy|beginner'?s?) (?:\w+ )?{_FAULT}s?",
    r"anti-?pattern|counter-?example",
]
_DISOWNS = [
    *_WARNS,
    rf"{_FAULTY},? (?:[\w-]+ ){{0,2}}?{_THING}s?",
    rf"^\W*(?:the )?(?:{_FAULTY}|{_FAULT}|before|avoid|don't|not)(?=\W*$|\s*[(:,-])",
    rf"\(\W*{_FAULTY}\W*\)|(?:{_FAULTY}|incorrectly|wrongly|mistakenly|na[iï]vely)\W*$",
    rf"(?<!not )(?<!n't )(?<!never )(?<!longer )(?<!it )(?<!and )(?<!or ){_FAILS}",
    r"mistakenly|wrongly|incorrectly|by mistake|tempt(?:ed|ing)|originally|at first",
    rf"avoid (?:this|the following|writing|doing|code)|not (?:like )?this\W*$|not {_SOUND}",
    r"(?:instead of|rather than|as opposed to)(?: this| writing| doing)?(?: this)?\W*$",
    rf"{_FAULT} (?:is|was|would be) (?:to|this|here)",
    r"(?:mistake|pitfall|trap|blunder)s?(?: to avoid| would be| is)?\W*$|beware of|watch out for",
    rf"{_NOT} (?:be (?:done|written|used)|confuse)|looks (?:right|correct|fine),? but",
    r"without (?:the|this) (?:fix|correction)|(?:in|from) your question|you (?:had|wrote)\W*$",
    rf"{_THING} with (?:the|an?) (?:[\w-]+ )?{_FAULT}(?=\W*$|,)",
    r"before (?:the|my|this|any) (?:fix|change|correction)|your (?:current )?code (?:was|had)",
    r"(?:people|beginners|some|many) (?:often|sometimes|might) (?:write|try|do)",
]
_ENDORSES = [
    rf"(?<!not )(?<!n't )(?<!be )(?<!looks ){_SOUND} (?:[\w-]+ ){{0,2}}?{_THING}",
    rf"^\W*(?:{_SOUND}|after|fix|solution|answer)(?=\W*$|\s*[(:,])",
    r"(?<!before )(?<!without )(?:the|a|my) fix|to fix",
    r"(?<!be )(?:fix(?:es|ed|ing)|corrected|corrects)",
    r"instead(?! of)|should (?:be|read)\W*$|(?<!not )(?<!n't )(?:works|handles) .{0,30}correctly",
    rf"(?:to avoid|avoids|avoiding|without) (?:\w+ ){{0,3}}(?:{_FAULT}|{_FAULTY})",
    rf"{_FAULT} removed",
    r"^\W*(?:modify|change|update|replace)",
    r"(?:so|but|then) (?:just )?(?:use|write|try|do(?! not))|(?<=, )(?:use|write|try)",
    r"(?:replace|change) .{1,60} (?:with|to)\W*$",
    r"try again|rewrit(?:e|ten)|unlike",
]
_SHOWS = [
    r"usage|demo|to (?:use|call|run|test|try) (?:it|this|the)",
    r"you can (?:use|call|run|test) (?:it|th)\w*",
    r"^\W*(?:an? |the )?(?:example|sample|expected)? ?(?:output|result|run|test|call)s?\W*$",
    r"(?:it|this|which|that) (?:will )?(?:prints?|outputs?|gives?|returns?|produces?)\W*$",
]


def _pattern(parts: list[str], signs: str = "(?!)") -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<!\w)(?:{'|'.join(parts)})(?!\w)|{signs}")


_WARNING = _pattern(_WARNS)
_MISTAKE = _pattern(_DISOWNS, "[❌✗✘🚫]|错误的?(?:写法|示例|版本|代码|做法)")
_ANSWER = _pattern(_ENDORSES, "[✅✓✔]|正确|修正|修复")
_EXAMPLE = _pattern(_SHOWS)
_ASIDE = re.compile(r"(?i)\b(original|old|buggy|wrong|previous|optional|alternative|if you)")
_MAIN_LINE = re.compile(r"(?i)\b(corrected|fixed|final|updated|revised)\b")
_POINTS_ON = re.compile(
    r"(?i)\b(?:like (?:this|so)|for (?:example|instance)|example|such as|as follows)\W*$"
)
_MOVES_ON = re.compile(
    r"(?i) *(?:so |and )?(?:here(?:'s| is) (?:a|another|my)|we|I|let|this \w+s)\b"
)
_POINTS_BACK = re.compile(r"(?i)^\W*(?:(?:but|oops|wait|no|however|actually)\W+)*(?:this|that)\b")
_ABOVE = re.compile(r"(?i)\babove\b|^\W*(?:oops|wait|sorry)\b")
_SENTENCE_END = re.compile(r"(?m)(?<=[.!?。])(?<!^\d\.)(?<!e\.g\.)\s+|\n+")
_COMMENT = re.compile(r"\s*(?:#|//|--) ?(.{1,80})\n")
_LABEL = re.compile(rf"(?i)\W*(?:{_FAULTY}|bug|{_NOT} {_WRITE} this)(?: {_THING})?\W*(?:$|[:(-])")
_PROSE_READ = 400


def role_of(before: str, code: str, after: str) -> Role:
    """The part that a block plays, from the prose on each side of it and its first comment."""
    *earlier, last = _sentences(before[-_PROSE_READ:]) or [""]
    comment = _COMMENT.match(code)
    if _disowned_by(after) or (comment and _LABEL.match(comment[1])):
        return "mistake"
    if role := _stated(last):
        return role
    headings = [each for each in earlier if each.startswith(("#", "**"))]
    context = earlier[-1:] if _POINTS_ON.search(last) else []
    if any(_stated(each) == "mistake" for each in context + headings[-1:]):
        return "mistake"
    line = before[-_PROSE_READ:].rpartition("\n")[2]
    return "aside" if _ASIDE.search(line) and not _MAIN_LINE.search(line) else "answer"


def warns_against(before: str) -> bool:
    """Whether a block is shown as what not to write, so that it is no answer even when alone."""
    return any(map(_WARNING.search, _sentences(before[-_PROSE_READ:].replace("*", ""))[-1:]))


def _stated(sentence: str) -> Role | None:
    sentence = sentence.replace("*", "")
    mistake, answer = _MISTAKE.search(sentence), _ANSWER.search(sentence)
    clause = re.split(r"[,;]| but ", sentence.rstrip(",;"))[-1]
    if mistake and _MOVES_ON.match(clause) and not _MISTAKE.search(clause) and clause != sentence:
        return "mistake" if _WARNING.search(sentence) and not answer else "answer"
    if mistake and answer:
        # "Unlike the correct version, this one fails" against "The old one fails, so use this".
        still_wrong = _MISTAKE.search(clause) and not _ANSWER.search(f", {clause.strip()}")
        is_inside = mistake.start() <= answer.start() < mistake.end()
        return "mistake" if is_inside or (still_wrong and clause != sentence) else "answer"
    if mistake:
        return "answer" if _ABOVE.search(sentence) else "mistake"
    return "answer" if answer else "example" if _EXAMPLE.search(sentence) else None


def _disowned_by(after: str) -> bool:
    """Whether the first sentence after a block calls it wrong, and does not introduce the next."""
    first = (_sentences(after[:_PROSE_READ].replace("*", "")) or [""])[0]
    points_back = _ABOVE.search(first) or (_POINTS_BACK.match(first) and not first.endswith(":"))
    return bool(points_back and _MISTAKE.search(first) and not _ANSWER.search(first))


def _sentences(prose: str) -> list[str]:
    return [each.strip() for each in _SENTENCE_END.split(prose.replace("’", "'")) if each.strip()]
