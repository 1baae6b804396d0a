"""A job's first prompts and unused columns, as the command shows them."""

from textwrap import indent

from assay.jobs.preview import FirstPrompt, Preview

_SHOWN = 700  # characters at each end of a long prompt


def as_text(preview: Preview, whole: bool) -> str:
    prompts = [_prompt(each, whole) for each in preview.first_prompts]
    return "\n".join(filter(None, [*prompts, preview.unused, *preview.notes]))


def _prompt(prompt: FirstPrompt, whole: bool) -> str:
    title = f"The first prompt{f' ({prompt.name})' * bool(prompt.name)}"
    title += ":" if prompt.exact else ", to which the strategy or its memory adds:"
    parts = [
        *[f"[system] {prompt.system}"] * bool(prompt.system),
        *(f"[file] {each}" for each in prompt.files),
        prompt.text,
    ]
    text = "\n".join(each if whole else _shortened(each) for each in parts)
    return f"{title}\n{indent(text, '  | ', lambda _: True)}"


def _shortened(text: str) -> str:
    if (left_out := len(text) - 2 * _SHOWN) < 200:
        return text
    gap = f"[{left_out:,} more characters, which --estimate shows]"
    return f"{text[:_SHOWN]}\n{gap}\n{text[-_SHOWN:]}"
