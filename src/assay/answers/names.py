"""Whether two different texts could be one name, written in two ways."""

import re
import unicodedata


def may_be_one_name(first: str, second: str) -> bool:
    """As "Acme" and "Acme Ltd", "12 High St" and "12 High Street", or "US" and "United States"."""
    fewer, more = sorted(map(words_in, (first, second)), key=lambda it: (len(it), len("".join(it))))
    if not fewer:
        return False
    letters, initials = "".join(fewer), "".join(each[0] for each in more)
    is_acronym = len(more) > 1 and len(letters) <= len(more) + 1 and letters[:2] == initials[:2]
    if is_acronym or letters == "".join(more):
        return True
    return all(any(_abbreviates(*sorted((word, it), key=len)) for it in more) for word in fewer)


def words_in(text: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", text.casefold())
    bare = "".join(each for each in letters if not unicodedata.combining(each))
    return re.findall(r"[\u4e00-\u9fff]|[^\W_]+", bare)


def _abbreviates(short: str, long: str) -> bool:
    """Up to four letters, that begin the word and follow in it in order."""
    rest = iter(long)
    is_short = len(short) <= 4 and short.isalpha() and short[0] == long[0]
    return short == long or (is_short and all(each in rest for each in short))
