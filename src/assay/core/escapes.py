r"""Tell the escapes in a quoted string from backslashes that were meant as they stand.

`"\times"` and `"C:\new"` are valid JSON, and hold a tab and a line break that nobody meant. Such
a string is neither read nor mended: its writer is asked. Functions here take a string as it was
written, without its quotes.
"""

import json
import re
from collections.abc import Iterator


class Unclear(Exception):
    """JSON whose meaning is not certain. The message tells the model what to fix."""


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


# The next three lists hold commands and file names, each with the letter of its escape.
# What is left of these after that letter begins no word.
_NEVER_TEXT = _any_of("""
    times theta tfrac tbinom tilde therefore thinspace thicksim tiny triangle[a-z]* twohead[a-z]+
    text(?:bf|it|rm|tt|sf|sc|sl|up|style|color|width|normal|degree|backslash|su[a-z]+script)
    tableofcontents toprule tanh nabla notin notag nonumber noindent nolimits normalsize neqq
    new(?:line|page|command|theorem) nleq(?:slant)? ngeq(?:slant)? ngtr ncong nequiv nearrow nwarrow
    nsu[bp]seteq n(?:[Ll]eft|[Rr]ight)(?:right)?arrow rho rhd rfloor rceil rbrace rbrack r[vV]ert
    node_modules notes notebooks? nginx tests templates?
""")
# What is left of these may be a variable, or a column of a table.
_SELDOM_TEXT = _any_of("neq new news note names? network temp test tools tasks train")
# What is left of these is a word or a letter, so only their surroundings can tell.
_OFTEN_TEXT = _any_of("""
    ne nu ni neg not nmid nless nsim nexists nparallel nsubset to top tan tau tag tt text title
    table tmp rm
""")
_END = "(?![A-Za-z])"
_NEVER = re.compile(rf"{_NEVER_TEXT}{_END}|b|[fr][aeiouy][a-z]|f[lr][aeiou]|fbox")
_SELDOM = re.compile(rf"{_SELDOM_TEXT}{_END}")
_OFTEN = re.compile(rf"{_OFTEN_TEXT}{_END}")

_AS_A_VARIABLE = re.compile(r"\w*(?: ?[-+]?=|[(\[:,]|\.(?:\s|\w+\())")
_AS_A_LABEL = re.compile(r"[.):]|_\w+ ?=")
_NEXT_IN_A_FORMULA = re.compile(r"[{}^$]|_[{\\]|\\[^nrt\"]")
_NEXT_IN_A_PATH = re.compile(r"[\w-]*\.[a-z]{2,4}\Z")
_OPERAND_NEXT = re.compile(r"\Z| ?-?(?:\d|[A-Za-z](?![A-Za-z'])|\\)|\(\w+\)|/")
_OPERAND_BEFORE = re.compile(r"(?:(?<![A-Za-z])[A-Za-z]|[\d)])\Z")
_NO_LINE_ENDS_IN = re.compile(r"(?:\A|[^\s.,:;!?] |(?<![-=*/+$])[-=*/+^_$]|[({|])\Z")
_BREAK_BEFORE = re.compile(r"\\[nrt] *\Z")
_FORMULA_SO_FAR = re.compile(r"(?<![\w$])\$(?![\s\d$({])[^$]*\Z")

_DRIVE = re.compile(r"(?:(?<![\w%])|(?<=\\[nt]))[A-Zc-hz]:\Z")
_PATH_START = re.compile(r"\.\.?|~|%\w+%|\$env:\w+|\\\\[\w.-]+\.[\w.-]+|HK[A-Z_]{2,}")
_LABELS = _any_of("""
    option plan part section step vitamin appendix group case class team answer choice type grade
    table figure exhibit column row model person speaker hepatitis phase unit
""")
_LABELLED = re.compile(rf"(?i:\b{_LABELS} \w|\b[ABQ]):\Z")
_OTHER_LABEL = re.compile(r"(?:\b|\\n)[ABQX]:(?: |\\[nt])")
_STARTS_A_NAME = re.compile(r".[aeiouy_]|t[hrwm]|[fr]|n(?:pm|v|lp|ltk|tfs)|txt")
_PATH_NEXT = re.compile(r"[\w-]*(?:\.[a-z]{2,4}\b|\\[^nrt\"])")

_HEX = "[0-9a-fA-F]"
_JSON_ESCAPE = rf'["\\/bfnrt]|u{_HEX}{{4}}'
_PYTHON_ESCAPE = rf"""["'\\bfnrt]|u{_HEX}{{4}}|x{_HEX}{{2}}|U00(?:0{_HEX}|10){_HEX}{{4}}"""
_ESCAPES = {
    False: re.compile(rf"\\({_JSON_ESCAPE})?"),
    True: re.compile(rf"\\({_PYTHON_ESCAPE})?"),
}
# Escapes of other languages: the writer may have meant either the character or its spelling.
_FOREIGN = {
    False: re.compile(r"['\r\n]|x[0-9a-fA-F]{2}|U[0-9a-fA-F]{8}|u[{\d]|0\d\d"),
    True: re.compile(r"[av0-7\r\n]|N\{|u[{\d]"),
}
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_CONTROL = re.compile(r"\\(?:([bfnrt])|[\s\S])")
_CONTEXT = 40


def has_stray_backslash(written: str, python: bool = False) -> bool:
    """Whether a backslash begins no escape."""
    return any(not escape[1] for escape in _ESCAPES[python].finditer(written))


def check_escapes(written: str) -> None:
    """Raise `Unclear` if an escape looks like the start of a LaTeX command or of a file's name."""
    for start in _doubtful(written):
        raise _unclear(written, start)


def unescaped(written: str, python: bool, careless: bool) -> str:
    """A string's value, in which a stray backslash stands for itself. Raises `Unclear`.

    A `careless` writer left a stray backslash somewhere, so its other escapes are trusted less.
    """
    stray = has_stray_backslash(written, python)

    def value(escape: re.Match[str]) -> str:
        code, start = escape[1], escape.start()
        if not code:
            if _FOREIGN[python].match(written, escape.end()):
                raise _unclear(written, start)
            return "\\"
        if code in "\"'":
            return code
        begins_word = code in _CONTROLS and written[start + 2 : start + 3].islower()
        if stray or (careless and begins_word):
            raise _unclear(written, start)
        return _CONTROLS.get(code) or (chr(int(code[1:], 16)) if code[1:] else code)

    text = _ESCAPES[python].sub(value, written)
    check_escapes(written)
    return text.encode("utf-16", "surrogatepass").decode("utf-16")  # joins surrogate pairs


def quoted(text: str) -> str:
    """A JSON string in which every control character is plainly meant."""
    written = json.dumps(text, ensure_ascii=False)[1:-1]
    if next(_doubtful(written), None) is not None:
        written = _CONTROL.sub(lambda e: _by_number(e[1]) if e[1] else e[0], written)
    return f'"{written}"'


def _doubtful(written: str) -> Iterator[int]:
    """Where the escapes start that may not be meant as control characters."""
    starts = [escape.start() for escape in _CONTROL.finditer(written) if escape[1]]
    if not starts:
        return
    # A text that plainly has lines or columns is likely to have one more.
    plain = {
        written[at + 1]
        for at in starts
        if not _OFTEN.match(written, at + 1) and not _SELDOM.match(written, at + 1)
    }
    labelled = len(_OTHER_LABEL.findall(written)) > 1 or bool(re.match("[ABQ]:", written))
    for at in starts:
        before, rest = written[max(at - _CONTEXT, 0) : at], written[at + 1 : at + 1 + _CONTEXT]
        if (
            _NEVER.match(rest)
            or _in_path(before, rest, labelled)
            or _is_command(before, rest, rest[0] in plain)
        ):
            yield at


def _in_path(before: str, rest: str, labelled: bool) -> bool:
    if not re.match(r".[a-z_]", rest):
        return False
    if before.endswith(":") and _DRIVE.search(before):
        is_label = labelled or _LABELLED.search(before)
        return bool(_PATH_NEXT.match(rest) or (_STARTS_A_NAME.match(rest) and not is_label))
    return bool(_PATH_START.fullmatch(before))


def _is_command(before: str, rest: str, among_others: bool) -> bool:
    seldom = _SELDOM.match(rest)
    if not (word := seldom or _OFTEN.match(rest)):
        return False
    after = rest[word.end() :]
    if _NEXT_IN_A_FORMULA.match(after):
        return True
    if _BREAK_BEFORE.search(before):
        return False
    if seldom:
        return not _AS_A_VARIABLE.match(after) and not (among_others and rest[0] == "t")
    if len(word[0]) > 2 and _NEXT_IN_A_PATH.match(after) and not among_others:
        return True
    if _FORMULA_SO_FAR.search(before) and "$" in after:
        return True
    if _AS_A_LABEL.match(after) and not before.endswith("("):
        return False
    if _NO_LINE_ENDS_IN.search(before):
        is_sentence = re.match(r" [a-z]{2,}", after) and (among_others or word[0] in ("ni", "tan"))
        return not is_sentence and not (among_others and not before.endswith(" "))
    return not among_others and bool(_OPERAND_BEFORE.search(before) and _OPERAND_NEXT.match(after))


def _by_number(letter: str) -> str:
    return f"\\u{ord(_CONTROLS[letter]):04x}"


def _unclear(written: str, start: int) -> Unclear:
    found = re.match(r"\\.?[A-Za-z]{0,20}", written[start : start + 22])
    piece = found[0].encode(errors="replace").decode() if found else "\\"
    message = (
        f"It is not clear what the backslash in {piece} stands for. In a JSON string, write every "
        "backslash that is part of the text twice, as in \\\\times or C:\\\\new."
    )
    if (letter := piece[1:2]) in _CONTROLS:
        message += f" If you do mean the control character \\{letter}, write {_by_number(letter)}."
    elif letter == "'":
        message += " An apostrophe needs no backslash."
    return Unclear(message)
