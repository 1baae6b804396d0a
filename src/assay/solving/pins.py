"""How a policy settles `solve`'s arguments. Whatever would void its promise is refused."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.log import logger
from assay.core.model import Model
from assay.learning.labels import drift_of
from assay.learning.memory import Memory
from assay.learning.snapshots import restored
from assay.policy.cascade import Cascade, void
from assay.policy.document import Document, Setup
from assay.policy.policy import Policy
from assay.providers.endpoint import host_of
from assay.runtime.connections import custom_url
from assay.runtime.models import roster_of
from assay.runtime.settings import Settings
from assay.strategies.registry import all_prompts, checked_prompts, find_strategy
from assay.verifiers import function

_UNSET: tuple[Any, ...] = (None, "", "auto")
_OFF = (False, "off")


def under_policy(policy: Policy, given: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """`solve`'s arguments, with those that the policy decides."""
    document, setup = policy._document, policy._document.setup
    if given.get("strategy") not in _UNSET:
        raise UsageError("A policy has its own strategy, so give one or the other.")
    named = {it.strategy: find_strategy(it.strategy) for it in document.stages if it.strategy}
    keys = ["instructions", "solution_format", "criteria", "max_tokens"]
    pinned = {key: getattr(setup, key) for key in keys + ["judge", "entailment"] * bool(named)}
    if pinned.get("judge"):
        pinned["judge"] = policy._objects.get(pinned["judge"], pinned["judge"])
    memory, kind = given.get("memory"), given.get("kind", "general")
    if setup.memory and memory not in _OFF:
        memory = restored(policy._export, settings, memory if isinstance(memory, Memory) else None)
    arguments = {
        **given,
        **{key: value for key, value in pinned.items() if value and given.get(key) in _UNSET},
        "strategy": Cascade(document, policy._name, named),
        "models": _models(policy, given.get("models")),
        "kind": setup.kinds[0] if kind == "general" and len(setup.kinds) == 1 else kind,
        "prompts": setup.prompts | checked_prompts(given.get("prompts")),
        "memory": "off" if memory in _UNSET else memory,
    }
    if document.promise:
        for why in _changes(setup, pinned, arguments, settings):
            raise void(policy._name, why)
        for doubt in _doubts(document, arguments, settings):
            logger.warning("%s", doubt)
    return arguments


def _changes(
    setup: Setup, pinned: Mapping[str, Any], arguments: Mapping[str, Any], settings: Settings
) -> Iterator[str]:
    for key, wanted in pinned.items():
        if (value := arguments.get(key)) not in _UNSET and _as_stored(value) != _as_stored(wanted):
            yield (
                f"it was tuned with {key} = {_as_stored(wanted)!r:.80}"
                if wanted
                else f"{key} is new"
            )
    for key in ("disable_thinking", "local_int8"):
        if getattr(setup, key) not in (None, getattr(settings, key)):
            yield f"it was tuned with {key} = {str(getattr(setup, key)).lower()}"
    prompts, memory, check = arguments["prompts"], arguments["memory"], arguments.get("verifier")
    for key, text in setup.prompts.items():
        if prompts[key] != text:
            yield f"the prompt {key} has changed"
    if setup.all_prompts and setup.all_prompts != digest_of_prompts(prompts):
        yield "a prompt has changed, in your settings or with this release of Assay"
    if (
        setup.check_prompt
        and check is not None
        and setup.check_prompt != digests_of_check(check)[1]
    ):
        yield "this check asks the model for another shape of answer"
    if bool(setup.memory) == (memory in _OFF):
        yield f"it was tuned with{'' if setup.memory else 'out'} memory"
    elif setup.memory and memory._embedder_name != setup.memory.embedder:
        yield f"its memory was searched with the embedder {setup.memory.embedder or 'none'}"


def _doubts(document: Document, arguments: Mapping[str, Any], settings: Settings) -> Iterator[str]:
    """Changes that may well be harmless: a server moves, and a check's file is copied."""
    setup, check = document.setup, arguments.get("verifier")
    for provider, server in setup.servers.items():
        if (now := server_of(provider, settings)) != server:
            yield (
                f"The policy was tuned with {provider} at {server}, and now it is at {now}. "
                "Its promise is void unless the models there are the same."
            )
    if setup.check and check is not None and setup.check != digests_of_check(check)[0]:
        yield (
            "The check is not the one that the policy was tuned with. "
            "Its promise is void unless they pass the same answers."
        )
    if (drift := drift_of(settings, document)) and drift.detected:
        yield str(drift)


def server_of(provider: str, settings: Settings) -> str:
    return host_of(url) if (url := custom_url(provider, settings)) else "its usual address"


def digests_of_check(verifier: Callable[[str], Any]) -> tuple[str, str]:
    """Of the check itself, and of what it adds to a prompt."""
    check = function(verifier)
    return digest_of(check.identity)[:16], digest_of(check.hint, check.output_schema)[:16]


def beside_policy(policy: Policy, given: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """As `under_policy`, where the given models and memory are for other strategies."""
    known = {_as_stored(each): each for each in roster_of(given["models"])}
    models = [known.get(name) or policy._objects.get(name, name) for name in policy.models]
    return under_policy(policy, {**given, "models": models, "memory": None}, settings)


def digest_of_prompts(replaced: Mapping[str, str]) -> str:
    return digest_of({name: each.text for name, each in all_prompts().items()} | {**replaced})[:16]


def _as_stored(value: Any) -> Any:
    return (
        value.name
        if isinstance(value, Model)
        else value.strip()
        if isinstance(value, str)
        else value
    )


def _models(policy: Policy, given: Any) -> list[str | Model]:
    """Those that are given must be the ones that it was tuned with. Some of them may go unused."""
    used, tuned = policy.models, policy._document.setup.tuned_with
    if given is None:
        return [policy._objects.get(name, name) for name in used]
    known: dict[str, Any] = {_as_stored(each): each for each in roster_of(given)}
    if not set(used) <= known.keys() <= {*used, *tuned}:
        raise UsageError(
            f"Other models would void the promise of {policy._name}, which answers with "
            f"{', '.join(used)}. Leave the models out, or tune again."
        )
    return [known[name] for name in used]
