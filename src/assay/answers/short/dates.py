"""Read a date or a time of day. What the text leaves out stays unknown."""

import re
from datetime import datetime

from assay.answers.short.numerals import ORDINALS
from assay.answers.short.patterns import lazy
from assay.answers.short.question import Asked
from assay.answers.short.values import Moment

MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?", r"[12]\d{3}"
_DATE = (
    rf"(?:(?:the )?{_DAY}(?: of |\.? |-){MONTH}|{MONTH} (?:the )?{_DAY})(?:,?[ -]{_YEAR})?"
    rf"|{MONTH},? (?:of )?{_YEAR}|{_YEAR}(?:-\d\d?-|/\d\d?/|年\d\d?月)\d\d?日?"
    rf"|(?P<ambiguous>\d\d?(?:/\d\d?/|-\d\d?-|\.\d\d?\.){_YEAR})"
)
_TIME = r"\d\d?(?::[0-5]\d){0,2} ?[ap]\.?m\b\.?|\d\d?(?::[0-5]\d){1,2}|noon|midnight|\d\d? o'clock"
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day,? "
_MOMENT = lazy(
    rf"(?i)(?:(?:on|in|at) )?(?:(?:{_WEEKDAY})?(?P<date>{_DATE})(?:(?:,? at |,? |T)(?=\d)|\Z))?"
    rf"(?P<time>{_TIME})?"
)
# In German, French, Spanish, Portuguese and Italian.
_ABROAD = lazy(r"(?:(?:am|le|el|em|il) )?(\d\d?)(?:\.|er)? (?:de )?(\w+) (?:de )?(\d{4})")
_MONTHS = {
    "jan": "januar|janvier|enero|janeiro|gennaio",
    "feb": "februar|février|febrero|fevereiro|febbraio",
    "mar": "märz|mars|marzo|março",
    "apr": "avril|abril|aprile",
    "may": "mai|mayo|maio|maggio",
    "jun": "juni|juin|junio|junho|giugno",
    "jul": "juli|juillet|julio|julho|luglio",
    "aug": "août|agosto",
    "sep": "septembre|septiembre|setembro|settembre",
    "oct": "oktober|octobre|octubre|outubro|ottobre",
    "nov": "novembre|noviembre|novembro",
    "dec": "dezember|décembre|diciembre|dezembro|dicembre",
}
ANY_MONTH = "|".join([MONTH, *_MONTHS.values()])
# Two leap years and two long months, so that any day is valid in both.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 2))
_NOON = 12 * 3600


def moment_of(text: str, asked: Asked) -> Moment | None:
    if abroad := _ABROAD.fullmatch(text.lower()):
        months = [name for name, spelling in _MONTHS.items() if re.fullmatch(spelling, abroad[2])]
        text = f"{abroad[1]} {months[0]} {abroad[3]}" if months else text
    for day, word in enumerate(ORDINALS.split("|"), 1):
        text = re.sub(rf"(?i)\b{word}(?= of )", str(day), text) if " of " in text else text
    if asked.wanted == "date":
        text = re.sub(r"\A(\d\d?)(?: ?h ?|:(?=\d\d Uhr))(\d\d)(?: Uhr)?\Z", r"\1:\2", text)
    found = _MOMENT.fullmatch(text)
    if not found or not (found["date"] or found["time"]):
        return None
    orders = [False]
    if found["ambiguous"]:
        stated = [
            day_first for day_first, form in enumerate(("mm.dd", "dd.mm")) if asked.says(form)
        ]
        orders = [bool(each) for each in stated] or [False, True]
    try:
        days = [_day(found["date"], day_first) for day_first in orders]
        seconds = _seconds(found["time"])
    except (ValueError, OverflowError):
        return None
    return Moment(tuple(dict.fromkeys((*day, second) for day in days for second in seconds)))


def _day(text: str | None, day_first: bool) -> tuple[int | None, ...]:
    if not text:
        return None, None, None
    text = re.sub("(?i)the |日", "", re.sub("[年月]", "-", text))
    one, other = (_parsed(text, each, day_first) for each in _DEFAULTS)
    if not re.search(r"\d{4}", text) and one.year == other.year:
        raise ValueError("a day that no month has was taken for a year")
    pairs = zip(one.timetuple()[:3], other.timetuple()[:3], strict=True)
    return tuple(first if first == second else None for first, second in pairs)


def _seconds(text: str | None) -> list[int | None]:
    """The second of the day, or both that "3:45" can be."""
    if not text:
        return [None]
    text = (
        text.lower().replace(" o'clock", ":00").replace("noon", "12pm").replace("midnight", "12am")
    )
    time = _parsed(text, _DEFAULTS[0])
    second = time.hour * 3600 + time.minute * 60 + time.second
    is_exact = "m" in text or text.startswith("0") or time.hour > 12
    return [second] if is_exact else [second % _NOON, second % _NOON + _NOON]


def _parsed(text: str, default: datetime, day_first: bool = False) -> datetime:
    from dateutil import parser  # slow to import

    return parser.parse(text, default=default, dayfirst=day_first)
