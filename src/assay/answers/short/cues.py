"""The words and marks that end a value, or that change what it claims."""

import re

from assay.answers.short.patterns import lazy
from assay.answers.short.values import Qualifier

NEGATION = (
    r"\b(?:not|never|cannot|neither|nor|nicht|kein\w*|pas|no es|não|не)\b"
    r"|n't\b|≠|不是|不对|不等于|ではな"
)
LOSS = (
    r"\b(?:los(?:s|ses|t|es?|ing)|decreas\w+|drop\w*|f[ae]lls?|declin\w+|reduc\w+|deficit|debt"
    r"|owe[sd]?|fewer|less|lower|below|down|overdrawn|in the red)\b|减|亏|下降|零下"
)
GAIN = r"\b(?:increas\w+|profit|gain\w*|ris(?:es?|ing)|rose|surplus|more|higher|above)\b|增|盈|赚"
BOUNDS: dict[Qualifier, str] = {
    ">=": r"at least|no (?:less|fewer) than|a minimum of|>=|≥|\\geq?\b|至少|mindestens|al menos"
    r"|au moins",
    "<=": r"at most|no more than|up to|a maximum of|<=|≤|\\leq?\b|至多|最多|höchstens|au plus",
    ">": r"(?:more|greater|larger|bigger|higher|longer|older|later) than|over|above|after|beyond"
    r"|exceeds|in excess of|upwards of|>|大于|超过|多于"
    r"|mehr als|más de|plus de|mais de|больше|более",
    "<": r"(?:less|fewer|smaller|lower|shorter|younger|earlier) than|under|below|before|<|小于|少于"
    r"|不到|weniger als|menos de|moins de|меньше|менее",
}
BOUNDS_AFTER: dict[Qualifier, str] = {
    ">=": r"(?:or|and) (?:more|greater|higher|above|over|up|older|later)|at least|minimum|upwards"
    r"|\+|以上|이상",
    "<=": r"(?:or|and) (?:less|fewer|lower|below|under|earlier)|at most|maximum|max|tops|以下|이하",
    "<": "未満|미만",
}
# Words that make a number beside them another number, or no claim at all.
CHANGES_A_NUMBER = lazy(
    r"(?i)\b(?:pi|sqrt|root|squared|cubed|factorial|power|twice|double|triple|half|halves|thirds"
    r"|quarters? of|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand)ths|dozens?|tens"
    r"|grand(?! total)|тысяч\w*|миллион\w*|tausend|hundreds?"
    r"|thousands?|\w{0,5}ill(?:i[oó]n|ón|one|iard)\w*|mil|mille|mio|mn|bn|plus|minus|negative"
    r"|divided|multiplied|mod|modulo|or|either|oder|ou|или|nearly|almost|wrong|incorrect|except"
    r"|excluding|instead|unless|otherwise|impossible|unlikely|[ap]m)\b"
    r"|[\\^√π<>≤≥±∞或半]|以[上下]|分之"
)
# Words that make a statement someone else's, or only a supposition.
HEARSAY = (
    r"\b(?:say|says|said|claims?|suppos\w+|assumed?|might|may(?= [a-z])|could|tempt\w+|doubt"
    r"|far from|mistak\w+|wrong(?:ly)?|incorrect(?:ly)?|false(?:ly)?|trap|myth|misconception"
    r"|naive\w*"
    r"|(?<!I )(?:guess|think|believe|expect)(?:e?s|e?d)?|thought|seems?|confused?|whether"
    r"|[Ii]f)\b|\?"
)
THEREFORE = r"so|therefore|thus|hence|donc|por (?:lo )?tanto"
CONCLUDES = lazy(
    rf"(?i)\W*(?:{THEREFORE}|in (?:total|conclusion|summary|short)|finally|所以|因此)(?![a-z])"
)
# The comma after such an opening leads to the answer, and not to its explanation.
SETS_THE_SCENE = lazy(
    r"(?i)(?:(?:so|then|thus|therefore),? )?(?:if|since|because|as|when|after|before|over|in"
    r"|at|on|to|of|for|with|from|by|first|second|third|based|according|among|using|given)\b"
)
ANY_ORDER = (
    r"\b(?:all|roots|solutions?|solve|values|factors|divisors|which|list|name|what are|who)\b"
)
IN_ORDER = (
    r"\b(?:order(?:ed)?|sort(?:ed)?|sequence|arrange|rank|reversed?|respectively|next|path|route"
    r"|ascending|descending|alphabetical\w*|chronological\w*|coordinates|\w{1,9}est (?:to"
    r"|first|last)"
    r"|(?:first|left|top|start) to|(?:starting|beginning) (?:with|from|at)|in turn)\b|顺序|排序"
)

_ABBREVIATIONS = r"[a-z]\.[a-z]|St|Mt|Dr|Mr|Mrs|Ms|Jr|Sr|vs|Inc|Co|sq|approx|[A-Z]"
NO_ABBREVIATION = "".join(rf"(?<!\b{each})" for each in _ABBREVIATIONS.split("|"))
SENTENCE_END = rf"{NO_ABBREVIATION}[.!] (?=[^a-z=×/+])|。"
BECAUSE = r"because|since|given that|due to|weil|denn|parce que|porque|потому"
# Where an explanation starts, even after a name that has stops and commas of its own.
EXPLANATION = (
    rf"(?:{SENTENCE_END})(?=\S+ \S+ \S|\W*[^\x00-\x7f]|(?:Thanks|Done|Hope|Good|Wait|Or)\b)"
    rf"|(?:,| ?[-—;])? (?=(?:{BECAUSE})\b)|,?(?=因为)"
    r"|(?:[,;]| -| ?—) ?(?=(?:as|which|who|not|it|it's|he|she|they|this|that|i\.e"
    r"|but|though|although|covering|located|making|meaning|known|according)\b)"
    r"|(?<= [A-Z])\. (?=(?:It|This|That|The) [a-z])"
    r"|(?:,| -| ?—) ?(?=(?:the|an?) [a-z]+(?: [a-z]+)? (?:of|in|on|that|who)\b)"
    r"| (?=\((?:(?:the|an?|also|it|which|because|since|not|or|as|from|i\.e|formerly)\b"
    r"|\d{4}-\d+\)))"
)


def word_count(text: str) -> int:
    return len(re.findall(r"[\u4e00-\u9fff]{1,2}|[^\W\d]{2,}", text))
