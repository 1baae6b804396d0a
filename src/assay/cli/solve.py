"""`assay solve`."""

import io
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from assay.cli import options
from assay.core.task import KINDS

_FILE = click.Path(path_type=Path)


@click.command()
@click.argument("question")
@click.option("--strategy", metavar="S", help="NAME[:key=value,...]; see `assay strategies`.")
@click.option(
    "--model", "models", multiple=True, metavar="M", help="provider:model. Repeat for a roster."
)
@click.option("--type", "kind", type=click.Choice(KINDS), default="general", help="Its kind.")
@click.option(
    "--tests",
    type=_FILE,
    multiple=True,
    metavar="FILE",
    help="pytest tests that import `solution`.",
)
@click.option(
    "--check",
    "checks",
    multiple=True,
    metavar="CMD",
    help="Gets the answer on standard input; exit 0 passes.",
)
@click.option(
    "--schema", "schemas", type=_FILE, multiple=True, metavar="FILE", help="A JSON Schema to match."
)
@click.option("--whole-reply", is_flag=True, help="Give --check all of the reply, not its code.")
@click.option(
    "--check-timeout", type=float, metavar="S", help="Seconds that a check or a command may take."
)
@click.option(
    "--tool",
    "tools",
    multiple=True,
    metavar="NAME",
    help="Let the model use read, write, run_command, run_python, or an MCP server in assay.toml.",
)
@click.option("--mcp", multiple=True, metavar="CMD|URL", help="Use the tools of this MCP server.")
@click.option(
    "--workspace", type=_FILE, default=".", metavar="DIR", help="Where tools and checks work."
)
@click.option("--criteria", metavar="TEXT", help="What answers are written to and judged on.")
@click.option("--judge", metavar="M", help="The model that judges. Default: the first model.")
@click.option("--confidence", is_flag=True, help="Rate the answer by ten more samples.")
@click.option(
    "--entailment", metavar="HOW", help="How meanings are compared: auto, none, judge, nli[:MODEL]."
)
@options.max_tokens
@options.budget
@click.option("--seed", type=int, metavar="N", help="Make sampling repeatable.")
@options.as_json
@options.verbose
def solve(
    question: str,
    strategy: str | None,
    models: tuple[str, ...],
    tools: tuple[str, ...],
    workspace: Path,
    criteria: str | None,
    judge: str | None,
    entailment: str | None,
    check_timeout: float | None,
    calls: int | None,
    tokens: int | None,
    usd: float | None,
    as_json: bool,
    verbose: bool,
    **asked: Any,
) -> int:
    """Answer QUESTION with a strategy; by default, repair the answer until it passes your check.

    With - as QUESTION, read it from standard input. The answer goes to stdout, and progress and
    cost to stderr. Exit status: 0 verified or answered, 1 failed, 2 wrong usage, 3 no answer.
    """
    from assay.cli.answering import answer
    from assay.cli.config import load_config
    from assay.cli.recipe import Recipe, custom_hosts
    from assay.core.arguments import require_text
    from assay.core.usage import limits_of

    config = load_config()
    question = _read_standard_input() if question == "-" else question
    require_text("The question", question)
    roster = list(models or filter(None, [config.generator or config.model]))
    judge = judge or config.judge or (None if models else config.model)
    timeout = config.sandbox.timeout if check_timeout is None else check_timeout
    strategy = config.strategy if strategy is None else strategy
    needs_tools = strategy.partition(":")[0].strip() == "agentic" and not asked["mcp"]
    recipe = Recipe(
        question=question.strip(),
        strategy=strategy,
        tools=list(tools or config.tools or (["read"] if needs_tools else [])),
        workspace=workspace.expanduser().absolute(),
        models=roster,
        judge=judge,
        criteria=criteria or config.criteria,
        entailment=entailment or config.entailment,
        prompts=dict(config.prompts),
        folder=Path.cwd(),
        sandbox=replace(config.sandbox, timeout=timeout),
        prices=dict(config.prices),
        hosts=custom_hosts([*roster, judge], config),
        **asked,
    )
    limits = limits_of(**dict(config.budget)) | limits_of(calls=calls, tokens=tokens, usd=usd)
    return answer(recipe, limits, config, as_json=as_json, verbose=verbose)


def _read_standard_input() -> str:
    from assay.core.arguments import MAX_TEXT_CHARS

    try:
        return io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig").read(MAX_TEXT_CHARS + 1)
    except UnicodeDecodeError:
        raise click.UsageError("Standard input is not UTF-8 text.") from None
