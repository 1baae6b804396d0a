"""The options that say how to answer, and the recipe that they and the settings make."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from assay.cli import options
from assay.core.task import KINDS

if TYPE_CHECKING:
    from assay.core.usage import Limits
    from assay.recipes.config import Config
    from assay.recipes.recipe import Recipe

_FILE = click.Path(path_type=Path)
_STRATEGY = click.option(
    "--strategy", metavar="S", help="NAME[:key=value,...]; see `assay strategies`."
)
_CONFIDENCE = click.option(
    "--confidence", is_flag=True, help="Rate the answer by ten more samples."
)
_MEMORY = click.option(
    "--memory",
    type=click.Choice(["on", "off", "frozen"]),
    help="Recall and learn, do neither, or only recall. Default: on for the panel alone.",
)
_POLICY = click.option(
    "--policy", type=_FILE, metavar="FILE", help="Answer as `assay tune` found, with its promise."
)
_SHARED = [
    click.option(
        "--model", "models", multiple=True, metavar="M", help="provider:model. Repeat for a roster."
    ),
    click.option("--type", "kind", type=click.Choice(KINDS), default="general", help="Its kind."),
    click.option(
        "--tests",
        type=_FILE,
        multiple=True,
        metavar="FILE",
        help="pytest tests that import `solution`.",
    ),
    click.option(
        "--check",
        "checks",
        multiple=True,
        metavar="CMD",
        help="Gets the answer on standard input; exit 0 passes.",
    ),
    click.option(
        "--schema",
        "schemas",
        type=_FILE,
        multiple=True,
        metavar="FILE",
        help="A JSON Schema to match.",
    ),
    click.option(
        "--whole-reply", is_flag=True, help="Give --check all of the reply, not its code."
    ),
    click.option(
        "--check-timeout",
        type=float,
        metavar="S",
        help="Seconds that a check or a command may take.",
    ),
    click.option(
        "--tool",
        "tools",
        multiple=True,
        metavar="NAME",
        help="Allow read, write, run_command, run_python, or an MCP server in assay.toml.",
    ),
    click.option(
        "--mcp", multiple=True, metavar="CMD|URL", help="Use the tools of this MCP server."
    ),
    click.option(
        "--workspace", type=_FILE, default=".", metavar="DIR", help="Where tools and checks work."
    ),
    click.option("--criteria", metavar="TEXT", help="What answers are written to and judged on."),
    click.option("--judge", metavar="M", help="The model that judges. Default: the first model."),
    click.option(
        "--entailment",
        metavar="HOW",
        help="How meanings are compared: auto, none, judge, nli[:MODEL].",
    ),
    options.namespace,
    options.max_tokens,
    options.budget,
    click.option("--seed", type=int, metavar="N", help="Make sampling repeatable."),
]


how_to_answer = options.together(_STRATEGY, _POLICY, *_SHARED, _CONFIDENCE, _MEMORY)
for_serving = options.together(*_SHARED, _MEMORY)
for_every_arm = options.together(*_SHARED)


def plan(question: str, flags: dict[str, Any], config: "Config") -> tuple["Recipe", "Limits"]:
    """`flags` are the values of those options. They beat the settings."""
    from assay.core.arguments import require_text
    from assay.core.usage import UNITS, limits_of
    from assay.policy.policy import Policy
    from assay.recipes.recipe import Recipe, custom_hosts

    require_text("The question", question)
    flags = dict(flags)
    limits = limits_of(**dict(config.budget)) | limits_of(**{u: flags.pop(u) for u in UNITS})
    if policy := flags.pop("policy", None):  # only a flag can be at odds with it
        flags["policy"] = policy.expanduser().absolute()
        unset = ("strategy", "criteria", "entailment", "memory", "model", "generator", "judge")
        config = config.model_copy(update={n: type(config).model_fields[n].default for n in unset})
    for name in ("strategy", "criteria", "entailment", "memory", "namespace"):
        flags[name] = getattr(config, name) if flags[name] is None else flags[name]
    flags["judge"] = flags["judge"] or config.judge or (None if flags["models"] else config.model)
    flags["models"] = [*(flags["models"] or filter(None, [config.generator or config.model]))]
    needs_tools = flags["strategy"].partition(":")[0].strip() == "agentic" and not flags["mcp"]
    flags["tools"] = flags["tools"] or config.tools or (["read"] if needs_tools else [])
    flags["workspace"] = flags["workspace"].expanduser().absolute()
    timeout = flags.pop("check_timeout")
    asked = [*flags["models"], flags["judge"], *(Policy.load(policy).models if policy else ())]
    recipe = Recipe(
        question=question.strip(),
        prompts=dict(config.prompts),
        experts=dict(config.experts),
        folder=Path.cwd(),
        sandbox=config.sandbox if timeout is None else replace(config.sandbox, timeout=timeout),
        prices=dict(config.prices),
        hosts=custom_hosts(asked, config),
        **flags,
    )
    return recipe, limits
