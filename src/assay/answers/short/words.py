"""Read text that is no number, formula or date: code, yes or no, and free text."""

import json
import re
import unicodedata
from decimal import Decimal

from assay.answers.short.patterns import lazy
from assay.answers.short.question import Asked
from assay.answers.short.values import Absent, Code, Words, YesNo

MAX_CODE_CHARS = 1500

_YES = "yes|yeah|yep|true|ja|oui|sí|sì|sim|да|是|是的|对|正确|はい|네|예"
_NO = (
    "no|nope|false|(?:definitely|absolutely|certainly|of course) not|nein|non|não|нет"
    "|否|不是|不对|不能|不会|不|错误|错|いいえ|아니요|아니오"
)
YES_OR_NO = rf"(?i:(?P<yes>{_YES})|{_NO})"
_NONE = lazy(
    r"(?i)none|(?:(?:there (?:is|are)|(?:it|the [a-z]+) has) )?no (?:real )?(?:solution"
    r"|root)s?(?: exists?)?|dne|无解"
    r"|(?:it )?does not exist|(?:the )?empty set|\\emptyset|\\varnothing|∅|\\\{ ?\\\}"
)
_UNANSWERABLE = lazy(
    r"(?i)(?:(?:it|this|the (?:answer|question)) (?:is )?)?(?:unanswerable|unknown|no answer|n/a"
    r"|(?:cannot|can't|can not) be (?:determined|answered)|not (?:answerable|stated|specified"
    r"|mentioned|given|provided)|(?:there is )?(?:not enough|insufficient) information)"
    r"(?: (?:from|in|by|with|based on) the [a-z ]+)?|无法确定"
)
_SQL_WORDS = (
    "select|from|where|and|or|not|in|is|null|as|on|join|inner|left|right|outer|group|order"
    "|by|having"
    "|limit|distinct|count|sum|avg|min|max|asc|desc|like|between|insert|into|values|update|set"
    "|delete|union|case|when|then|else|end|exists|with"
)
_SQL = lazy(
    r"(?s)(?:SELECT|WHERE|INSERT|UPDATE|DELETE|CREATE)\s|(?i:select\s.{1,300}?\sfrom\s\w+"
    r"(?:\s+(?:\w+\s+)?(?:where|join|by)\s|;|\Z)|where [\w.]+ ?[=<>!])"
)
_CODE = lazy(
    r"[-+*=!]=|&&|\|\||::|=>|<<|>>|[A-Za-z]{2}_[A-Za-z]|\A__[a-z]+__\Z|\b[a-z]{3,}[A-Z][a-z]"
    r"|(?<![\\\w])(?!sqrt|sin|cos|tan|cot|sec|csc|arc|log|exp|abs)[A-Za-z][\w.]{2,}\((?!s\))|\w\(\)"
    r"|\w\[[^\]]*\](?!\{)|\A[a-z][\w ]* --?[a-zA-Z]|\A[~.]{0,2}/\w|://|\w@\w|\A[\[{(] ?['\"]"
    r"|\A[^\w\s∞∅]+(?: [^\w\s]+)*\Z|\A\*+[a-z]+\Z|\A\$[A-Z_]{2,}|\A\^.*\$\Z|\A[A-Z]:\\"
)
_ONLY_MENTIONS_CODE = lazy(
    r"\b(?:the|because|since|which|is(?! None| not)) [a-z]|\. [A-Z]|\A\W*(?:not|[A-Z][.)]) "
    r"|\A(?:The|It|So|This),? [a-z]|`|\A[^$^]+\$|\\(?:frac|sqrt|text)"
)
_TOKEN = lazy(r"""'[^'\n]*'|"[^"\n]*"|\w+|[-+*/<>=!&|]+|\n[ \t]*|\S""")
_PUNCTUATION = lazy(
    r"""["«»《》「」。、¿¡]|[?!]+\Z|(?<!\d)[.,;:](?!\w)|[.,;:](?= |\Z)"""
    r"|(?<=[^\W\d])[-,](?=[^\W\d])"
    r"|(?<!\w)'|'(?!\w)|(?<=[^\W\d]{2})-(?=\d)"
)
_VARIANTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉ØøŁłĐđ", "0123456789OoLlDd")
_SHORTENED = {"st": "saint", "mt": "mount", "&": "and"}
_ABOUT_CASE = (
    r"```|\bprint(?!ing|er)|\boutput of|upper.?case|lower.?case|case.sensitive|capitali[sz]"
)


def verdict_of(text: str) -> YesNo | Absent | None:
    if found := re.fullmatch(YES_OR_NO + "!*", text):
        return YesNo(bool(found["yes"]))
    if _NONE.fullmatch(text):
        return Absent("none")
    return Absent("unanswerable") if _UNANSWERABLE.fullmatch(text) else None


def record_of(text: str) -> Code | None:
    """JSON, apart from the order of its keys and how its numbers are written."""
    if not re.match(r'\{\s*"|\[\s*["{]', text):
        return None
    try:
        record = json.loads(text, parse_float=Decimal, parse_int=Decimal)
        return Code((json.dumps(record, sort_keys=True, default=_exactly),))
    except (ValueError, RecursionError, ArithmeticError):
        return None


def _exactly(number: Decimal) -> dict[str, object]:
    sign, digits, _ = number.as_tuple()
    significant = "".join(map(str, digits)).rstrip("0")
    return {"\0number": significant and [sign, significant, number.adjusted()]}


def verbatim(text: str, asked: Asked) -> Code | None:
    """The text as code, if it is JSON or looks like part of a program."""
    if (record := record_of(text)) or len(text) > MAX_CODE_CHARS:
        return record
    bare = re.sub(r"""'[^']*'|"[^"]*\"""", "'s'", text)
    is_code = _CODE.search(bare) and not _ONLY_MENTIONS_CODE.search(bare)
    is_chemical = re.fullmatch(r"(?:[A-Z][a-z]?\d*|\(|\)\d)+\.?", text)
    is_a_result = asked.wanted == "number" and re.search(r"\) = \W?\d", text)
    is_a_set = re.fullmatch(r"\\\{ ?\\\}", text) or re.search(r"\\(?:begin|mathbb)\{", text)
    is_maths = asked.maths and re.search(r"\\[a-z]{2}|\A\$?[a-z] != -?\d+\$?\Z", text)
    if is_chemical or is_a_result or is_a_set or is_maths:
        return None
    code = re.sub(r"(?<=[\w)'])\.\Z|。\Z", "", text)
    return code_of(code) if is_code or _SQL.match(text) else None


def code_of(text: str) -> Code:
    tokens: list[str] = _TOKEN.findall(text.strip().removesuffix(";") or text)
    if _SQL.match(text):
        tokens = [each for each in tokens if not each.isspace()]
        tokens = [each.lower() if re.fullmatch(_SQL_WORDS, each, re.I) else each for each in tokens]
    else:  # the sort of quotation mark says nothing, unless a shell would expand what is in it
        tokens = [re.sub(r"\A'([^$]*)'\Z", r'"\1"', each) for each in tokens]
    return Code(tuple(tokens))


def words_of(text: str, asked: Asked) -> Words:
    parts = re.split(r"[,;、] ?(?:and )?| and | & |和", text)
    keeps_case = asked.says(_ABOUT_CASE) or bool(re.fullmatch(r"(?:[A-Z][a-z]?){1,2}", text))
    listed = tuple(normal_form(each, keeps_case) for each in parts) if len(parts) > 1 else ()
    return Words(normal_form(text, keeps_case), listed)


def normal_form(text: str, keeps_case: bool = False) -> str:
    """Without case, Latin accents, a leading article and punctuation. Symbols stay."""
    text = re.sub(r"(?<=[A-Za-z])_\{?(\d+)\}?(?: (?=[A-Z]))?", r"\1", text).translate(_VARIANTS)
    bare = re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", text))
    bare = re.sub(r"\b([A-Za-z])\.(?: ?(?=[A-Z]\.)|(?=[A-Za-z]\b))", r"\1", bare)  # U.S.A.
    words = _PUNCTUATION.sub(" ", bare if keeps_case else bare.casefold()).split()
    if len(words) > 1 and re.match(r"(?:[Tt]he|[Aa]n|a) |A [a-z]", text.lstrip("\"'")):
        words = words[1:]
    joined = " ".join(_SHORTENED.get(word, word) for word in words)
    return re.sub(r"(?<=[\u4e00-\u9fff]) | (?=[\u4e00-\u9fff])", "", joined) or text
