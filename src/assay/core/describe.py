"""Usage and steps in words. A model's text is untrusted, so its control characters are dropped."""

import json
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from assay.core.usage import Usage

# C0 and C1 controls but tab and newline, the overrides of text direction, and lone surrogates.
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return CONTROL.sub("", text)


def one_line(text: str, width: int | None = None) -> str:
    line = " ".join(printable(text).split())
    return line if width is None or len(line) <= width else line[: width - 3] + "..."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def pages(numbers: Sequence[int]) -> str:
    return one_line(f"page{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}", 60)


def dollars(usd: float) -> str:
    """To three significant figures, and at least to the cent. Less than a cent has 6 places."""
    return f"${decimal(usd, 3, 6 if 0 < usd < 0.01 else 2)}"


def decimal(value: float, figures: int, places: int) -> str:
    """With at least that many `places`, and more if the significant `figures` need them."""
    needed = figures - 1 - math.floor(math.log10(abs(value))) if value else 0
    whole, _, fraction = f"{value:,.{max(needed, places)}f}".partition(".")
    return f"{whole}.{fraction.rstrip('0').ljust(places, '0')}"


def cost(usage: "Usage") -> str:
    return "cost unknown" if usage.cost_usd is None else dollars(usage.cost_usd)


def describe_usage(usage: "Usage") -> str:
    tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    parts = [count(usage.calls, "call"), tokens, cost(usage)]
    if usage.unmetered_calls:
        parts.append(f"{count(usage.unmetered_calls, 'call')} with no token count")
    if usage.lost_calls:
        parts.append(count(usage.lost_calls, "lost request"))
    return ", ".join(parts)


def describe_output(kind: str, output: Any) -> tuple[str, str]:
    """A step's outcome in a word or two, and its text."""
    if kind == "match" and isinstance(output, dict):  # a key's result
        return output.get("fault") or f"result {output['digest'][:8]}", ""
    if kind == "match":
        return "cannot tell" if output is None else "yes" if output else "no", ""
    if output is None:
        return "no reply", ""
    if kind == "check" and output["passed"] is None:
        score = output["score"]
        return "no score" if score is None else f"scored {score:g}", output["feedback"]
    if kind == "choice" and "experts" in output:
        return ", ".join(output["experts"]), ""
    if kind == "choice" and "strategy" in output:
        return f"{output['strategy']}, since {output['reason']}", ""
    if kind == "choice":
        what = "a new answer" if output["parent"] is None else f"refining {output['parent'] + 1}"
        return f"{output['model']}, {what}", ""
    if kind == "recall":
        found = [count(len(output["notes"]), "note"), count(len(output["lessons"]), "lesson")]
        found += [count(len(output["examples"]), "example")] if output.get("examples") else []
        return ", ".join(found), output["text"]
    if kind == "program":
        return output["fault"] or f"printed {output['result']}", ""
    if kind == "learn":
        lesson = f", with the lesson {output['lesson']}" if output["lesson"] else ""
        return f"recorded as {'correct' if output['correct'] else 'wrong'}{lesson}", ""
    if kind == "check":
        return "passed" if output["passed"] else "failed", output["feedback"]
    if kind == "tool":
        return "error" if output["failed"] else "done", output["text"]
    if kind == "snapshot":
        return count(len(output["entries"]), "path"), ""
    if kind == "changes":
        return "applied" if "applied" in output else count(
            len(output["changes"]["paths"]), "path"
        ), ""
    if kind == "worktree":
        kept = output.get("kept")
        return "kept" if kept else "", f"{output['path']}, on {output['branch']}" if kept else ""
    if kind != "model":
        return "", str(output)
    if "error" in output:
        return "error", output["message"]
    endings = {"length": "cut off", "refused": "refused"}
    calls = list(map(describe_call, output.get("tool_calls", ())))
    text = "\n".join(filter(None, [output["text"], *calls]))
    return endings.get(output["finish"], "asked for tools" if calls else "replied"), text


def describe_call(call: dict[str, Any]) -> str:
    return one_line(f"{call['name']} {json.dumps(call['arguments'], ensure_ascii=False)}", 200)


def readable(reply: str) -> str:
    """A typed reply, such as an expert's view, as a line for each field."""
    try:
        fields = json.loads(reply)
    except (ValueError, RecursionError):
        return reply
    return as_lines(fields) if isinstance(fields, dict) else reply


def as_lines(fields: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, list):
            return " / ".join(map(shown, value))
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return "\n".join(
        f"{name.replace('_', ' ')}: {shown(v)}" for name, v in fields.items() if shown(v)
    )
