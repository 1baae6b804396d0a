"""The options that say how to answer, and the recipe that they and the settings make."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from click.core import ParameterSource

from assay.cli import options
from assay.core.generation import Reasoning
from assay.core.task import KINDS

if TYPE_CHECKING:
    from assay.core.usage import Limits
    from assay.recipes.config import Config
    from assay.recipes.recipe import Recipe


def _if_given(context: click.Context, option: click.Parameter, value: Any) -> Any:
    """A flag's default must not beat `assay.toml`."""
    typed = context.get_parameter_source(str(option.name)) is not ParameterSource.DEFAULT
    return value if typed else None


_FILE = click.Path(path_type=Path)
_STRATEGY = click.option(
    "--strategy",
    metavar="S",
    help="NAME[:key=value,...] (see `assay strategies`), or FILE.py:FUNCTION.",
)
_CONFIDENCE = click.option(
    "--confidence", is_flag=True, default=None, help="Rate the answer by ten more samples."
)
_MEMORY = click.option(
    "--memory",
    type=click.Choice(["on", "off", "frozen"]),
    help="Recall and learn, do neither, or only recall. Default: on for the panel alone.",
)
_POLICY = click.option(
    "--policy", type=_FILE, metavar="FILE", help="Answer as `assay tune` found, with its promise."
)
_PROVIDER_BATCH = click.option(
    "--provider-batch/--no-provider-batch",
    default=None,
    help="Use OpenAI's or Anthropic's batch API: half the price, within a day.",
)
_SHARED = [
    click.option(
        "--model", "models", multiple=True, metavar="M", help="provider:model. Repeat for a roster."
    ),
    click.option(
        "--type",
        "kind",
        type=click.Choice(KINDS),
        default="general",
        callback=_if_given,
        help="Its kind.",
    ),
    click.option(
        "--file",
        "files",
        type=click.Path(readable=False),
        multiple=True,
        metavar="PATH",
        help="Text, a picture or a PDF that goes with the question. Repeat for more.",
    ),
    click.option(
        "--tests",
        type=_FILE,
        multiple=True,
        metavar="PATH",
        help="pytest tests that import `solution`, or the project's own.",
    ),
    click.option(
        "--show-tests/--no-show-tests", default=None, help="Put the tests' source in the prompt."
    ),
    click.option("--python", metavar="PATH", help="For checks. Default: the project's .venv."),
    click.option(
        "--protect", multiple=True, metavar="GLOB", help="More files that tools must leave alone."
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
        help="The answer is a record that matches this JSON Schema.",
    ),
    click.option(
        "--free-text",
        multiple=True,
        metavar="FIELD",
        help="A field of the record that is left out of votes and grades.",
    ),
    click.option("--labels", metavar="A,B,C|@FILE[:COLUMN]", help="The answer is one of these."),
    click.option(
        "--key", metavar="FILE.py:FUNCTION", help="Answers are the same if its results are equal."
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
    click.option(
        "--examples",
        type=int,
        metavar="K",
        help="How many of memory's nearest verified examples join the prompt. Default: 5.",
    ),
    click.option(
        "--grounded/--no-grounded",
        default=None,
        help="Answer only from the recalled notes and given files, or abstain.",
    ),
    click.option(
        "--prompt",
        multiple=True,
        metavar="TEXT|@FILE",
        help="The question, as a template over a row's {columns}.",
    ),
    click.option("--instructions", metavar="TEXT|@FILE", help="The system message."),
    options.max_tokens,
    click.option("--temperature", type=float, metavar="X", help="For every answer."),
    click.option("--top-p", type=float, metavar="X", help="For every answer."),
    click.option(
        "--reasoning", type=click.Choice(get_args(Reasoning)), help="How much a model thinks first."
    ),
    click.option("--extra-body", metavar="JSON", help="Merged into every request."),
    click.option(
        "--logprobs", is_flag=True, default=None, help="Keep each token's log-probability."
    ),
    options.budget,
    click.option("--seed", type=int, metavar="N", help="Make sampling repeatable."),
]


how_to_answer = options.together(
    _STRATEGY, _POLICY, *_SHARED, _CONFIDENCE, _MEMORY, _PROVIDER_BATCH
)
for_serving = options.together(*_SHARED, _MEMORY)
for_every_arm = options.together(*_SHARED, _PROVIDER_BATCH)


def plan(question: str, flags: dict[str, Any], config: "Config") -> tuple["Recipe", "Limits"]:
    """`flags` are the values of those options, which beat the settings. Others are ignored."""
    from assay.core.arguments import require_text
    from assay.core.usage import UNITS, limits_of
    from assay.policy.policy import Policy
    from assay.recipes.recipe import Recipe, custom_hosts
    from assay.strategies.registry import STRATEGIES

    require_text("The question", question, empty=True)
    limits = limits_of(**dict(config.budget)) | limits_of(**{u: flags[u] for u in UNITS})
    policy, timeout = flags.get("policy"), flags["check_timeout"]
    chosen = _options(flags, config, under_policy=bool(policy))
    named = [Path(chosen.pop("schema"))] if isinstance(chosen.get("schema"), str) else []
    spec = STRATEGIES.get(chosen.get("strategy", "").partition(":")[0].strip())
    needs_tools = spec and spec.needs == "tools" and not flags["mcp"]
    asked = [*chosen.get("models", ()), chosen.get("judge")]
    recipe = Recipe(
        question=question.strip(),
        options=chosen,
        namespace=config.namespace if flags["namespace"] is None else flags["namespace"],
        experts=dict(config.experts),
        folder=Path.cwd(),
        sandbox=config.sandbox if timeout is None else replace(config.sandbox, timeout=timeout),
        prices=dict(config.prices),
        hosts=custom_hosts([*asked, *(Policy.load(policy).models if policy else ())], config),
        tools=[*(flags["tools"] or config.tools or ["read"] * bool(needs_tools))],
        workspace=flags["workspace"].expanduser().absolute(),
        policy=policy and policy.expanduser().absolute(),
        schemas=[*named, *flags["schemas"]],
        schema_is_a_check=False,
        **{name: flags[name] for name in ("tests", "checks", "whole_reply", "mcp")},
        **{name: flags[name] for name in ("python", "protect")},
    )
    return recipe, limits


def _options(flags: dict[str, Any], config: "Config", under_policy: bool) -> dict[str, Any]:
    """A flag sets the field of `SolveOptions` that has its name."""
    from assay.core.errors import UsageError
    from assay.core.files import text_or_file
    from assay.core.generation import checked_body
    from assay.core.option import options_in
    from assay.data.label_list import read_labels
    from assay.data.prompts import read_prompts
    from assay.data.sources import table_options
    from assay.recipes.recipe import Recipe, only_set
    from assay.solving.options import SolveOptions, described

    known = options_in(SolveOptions)
    usual = {
        **config.options,
        "strategy": config.strategy,
        "memory": config.memory,
        "models": [*filter(None, [config.generator or config.model])],
        "judge": config.judge or (None if flags["models"] else config.model),
    }
    if "provider_batch" not in flags:  # somebody is waiting for the answer
        usual.pop("provider_batch", None)
    if under_policy:  # only a flag can be at odds with it
        kept = {"files", *(name for name, each in known.items() if each.pin == "never")}
        usual = {name: value for name, value in usual.items() if name in kept}
    if flags["labels"] or flags["schemas"]:  # an answer has one type
        replaced = ("labels", "schema", *["free_text"] * bool(flags["labels"]))
        usual = {name: value for name, value in usual.items() if name not in replaced}
    given = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in flags.items()
        if name in known and name not in Recipe.model_fields and value not in (None, ())
    }
    chosen = {"memory": "auto", "prompts": dict(config.prompts), **usual, **given}
    chosen["instructions"] = text_or_file(chosen.get("instructions", ""), "the instructions")
    if len(prompts := read_prompts(chosen.pop("prompt", None))) > 1:
        raise UsageError("Give one --prompt. Several are rivals, in `assay compare` and `tune`.")
    chosen["prompt"] = next((each.text for each in prompts.values()), None)
    chosen["extra_body"] = checked_body(chosen.get("extra_body"))
    table = (
        table_options(flags)
        if str(chosen.get("labels")).startswith(f"@{flags.get('data')}:")
        else None
    )
    chosen["labels"] = described(read_labels(chosen.get("labels"), table))
    return only_set(chosen)
