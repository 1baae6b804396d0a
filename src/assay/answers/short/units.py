"""Units of measure: their spellings, and the sizes of those that convert exactly."""

import re
from fractions import Fraction

from assay.answers.short.patterns import lazy

# For each dimension, the spellings of each unit with its size. The first spelling is its name.
_METRE, _LITRE = "(?:m[eè]t(?:er|re|ro)s?|Metern?)", "(?:lit(?:er|re|ro)s?|Litern?)"
_PREFIXES = {"G": 9, "M": 6, "k": 3, "m": -3, "µ": -6, "μ": -6, "n": -9}
_PREFIX_NAMES = {"giga": "G", "mega": "M", "kilo": "k", "milli": "m", "micro": "µ", "nano": "n"}
_DIMENSIONS: list[dict[str, int]] = [
    {
        f"km|kms|kilo{_METRE}|千米|公里": 10**6,
        f"cm|cms|centi{_METRE}|厘米": 10,
        f"mm|mms|milli{_METRE}|毫米": 1,
        f"m|{_METRE}|米": 1000,
    },
    {
        "mi|miles?|英里": 63360,
        "yd|yds|yards?": 36,
        "ft|foot|feet|英尺": 12,
        r"inch|inches|in\b(?! \w)": 1,
    },
    {"kg|kgs|kilo(?:gram)?s?|千克|公斤": 10**6, "g|gms?|grams?|克": 1000, "mg|mgs|milligrams?": 1}
    | {"tonne|tonnes": 10**9},
    {"lb|lbs|pounds?|磅": 16, "oz|ozs|ounces?": 1},
    {f"ml|mls|mL|milli{_LITRE}|毫升": 1, f"l|L|ltrs?|{_LITRE}|升": 1000},
    {
        "s|secs?|seconds?|se[cg][ou]nd[eo]s|Sekunden|秒": 1,
        "min|mins|minut[eo]s?|Minuten|分钟": 60,
        "h|hrs?|hours?|heures?|horas?|Stunden?|个?小时": 3600,
        "day|days|天": 86400,
        "week|weeks|wks?|周": 604800,
    },
    {"month|months|个月": 1, "year|years|yrs?|年|岁": 12},
    {r"dollar|[Dd]ollars?|(?:US)?\$|USD|美元": 100, "cent|cents|¢|美分": 1},
]
_OTHERS = (
    "%|percent(?! points)|per cent|pct",
    "euro|[Ee]uros?|€|EUR|欧元",
    "£|GBP",
    "¥|yen|yuan|JPY|元|円",
    "₹|rupees?|INR",
    "°C|° C|(?:degrees? |° ?)?[Cc]elsius|degrees? C|C|摄氏度",
    "°F|° F|(?:degrees? |° ?)?[Ff]ahrenheit|degrees? F|F",
    "°|degrees?|度",
    "rad|radians?",
    r"BC|BCE|B\.C\.?(?:E\.?)?",
    r"AD|CE|A\.D\.?",
    "K|[Kk]elvins?",
    "N|[Nn]ewtons?",
    "J|[Jj]oules?",
    "W|[Ww]atts?",
    "V|[Vv]olts?",
    "A|amps?|amperes?",
    r"Ω|ohms?|\\Omega",
    "Hz|[Hh]ertz",
    "mol|moles?",
    "gal|gals|gallons?",
    "unit|units",
)
_SPELLINGS = [*(each for dimension in _DIMENSIONS for each in dimension), *_OTHERS]
_SYMBOL = (
    r"[kMGTmµμn](?:Wh|Hz|Pa|eV|[JWVANBbΩ])|[µμn][mgs]|ms|Pa|eV|atm|M|mph|kph"
    rf"|(?:{'|'.join(_PREFIX_NAMES)})(?:watt|volt|joule|amp|ampere|newton|second|hertz)s?"
)
_ANY = rf"(?:{'|'.join(_SPELLINGS)}|{_SYMBOL})(?:(?<![A-Za-z])|(?![A-Za-z]))"
_FACTOR = (
    rf"(?P<before>square |sq\.? |cubic |平方|立方)?(?P<name>{_ANY})"
    r"(?P<after> ?\^\{?-?[123]\}?|[²³]|(?<=m)[23]\b| squared| cubed)?"
)
_UNNAMED = re.sub(r"\?P<\w+>", "?:", _FACTOR)
_PER = r" ?/ ?| per | an? (?=hour|second)"
_TIMES = r" ?(?:[·⋅]|\\cdot) ?| (?=\w+ ?\^\{?-)"
UNIT = rf"{_UNNAMED}(?:(?:{_PER}|{_TIMES}){_UNNAMED}){{0,2}}"
# Words after a number that make it another amount, or that are the symbol of some unit.
MEASURE_WORD = (
    r"[^aeiouy\W]{2,}|psi|dpi|kcal|scor|gross|pair|coupl|decad|centur|millenni\w+|fortnight|basi"
    r"|ston|ton|knot|parsec|furlong|acr|hectar|permill|\w+fold"
)
MONEY = {"dollar", "cent", "euro", "£", "¥", "₹"}
_ALIASES = {"mph": "mi/h", "kph": "km/h"}
_SIZES = {
    spelling.partition("|")[0]: (dimension, size)
    for dimension, sizes in enumerate(_DIMENSIONS)
    for spelling, size in sizes.items()
}
_NAME = lazy("|".join(f"({spelling})" for spelling in _SPELLINGS))


def unit_named(text: str) -> str:
    """The one name of a match of `UNIT`: "km/h" for "kilometres per hour"."""
    names = []
    text = re.sub(rf"(?:{_TIMES})(\w+) ?\^\{{?-(\d)\}}?", r"/\1^\2", text).replace("^1", "")
    for factor in re.split(r" ?/ ?| per (?!cent)| an? ", text):
        if not (parts := re.fullmatch(_FACTOR, factor)):
            return re.sub(_TIMES, "·", text)
        long = re.match(rf"({'|'.join(_PREFIX_NAMES)})(?=[wvjansh]\w\w)", parts["name"])
        base = parts["name"].removeprefix(long[0] if long else "")
        known = _NAME.fullmatch(base)
        name = _SPELLINGS[(known.lastindex or 0) - 1].partition("|")[0] if known else base
        name = _PREFIX_NAMES[long[0]] + name if long else name
        power = (parts["before"] or "") + (parts["after"] or "")
        power = re.sub(r"sq.*|平方|²", "2", re.sub(r"cub.*|立方|³", "3", power))
        names.append(_ALIASES.get(name, name) + re.sub(r"[^-\d]", "", power))
    return "/".join(names)


def ratio(first: str, second: str) -> Fraction | None:
    """How many of the second unit make one of the first, if they convert."""
    (kind, size), (other_kind, other_size) = _measure(first), _measure(second)
    return size / other_size if first and kind == other_kind else None


def _measure(unit: str) -> tuple[object, Fraction]:
    """What a unit measures, and its size among the units that measure the same."""
    if "/" in unit:
        (above, size), (below, divisor) = map(_measure, unit.split("/", 1))
        return (above, below), size / divisor
    if unit in ("l", "ml"):
        return _measure("cm3")[0], Fraction(1000 * _SIZES[unit][1])
    if unit[-1:] in ("2", "3"):
        kind, size = _measure(unit[:-1])
        return (kind, unit[-1]), size ** int(unit[-1])
    if unit in _SIZES:
        return _SIZES[unit][0], Fraction(_SIZES[unit][1])
    if re.fullmatch(r"[GMkmµμn](?:Wh|Hz|Pa|eV|[JWVANΩmgs])", unit):
        kind, size = _measure(unit[1:])
        return kind, size * Fraction(10) ** _PREFIXES[unit[0]]
    return unit, Fraction(1)
