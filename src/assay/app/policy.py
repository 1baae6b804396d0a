"""`Policy`, and how it settles `solve`'s arguments. Whatever would void its promise is refused."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from assay.app.catalogue import all_prompts, checked_prompts, find_strategy
from assay.app.labels import drift_of
from assay.app.memory import Memory
from assay.app.settings import Settings
from assay.app.snapshots import digest_of_export, restored
from assay.core.errors import UsageError
from assay.core.files import read_text, write_whole
from assay.core.model import Model
from assay.kernel.replay import digest_of
from assay.kernel.run import logger
from assay.policy.cascade import Cascade, void
from assay.policy.document import Document

MAX_SNAPSHOT_BYTES = 2**29
_UNSET: tuple[Any, ...] = (None, "", "auto")


class Policy:
    """How to answer, as `tune` found it. `solve` and `compare` take one, or its file."""

    def __init__(
        self, document: Document, name: str, export: str = "", models: Iterable[Model] = ()
    ) -> None:
        """Not public: a policy comes from `tune` or from `Policy.load`."""
        self._document, self._name, self._export = document, name, export
        self._objects = {each.name: each for each in models}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Policy":
        """Raises `UsageError` if it, or its snapshot of memory, has changed since it was tuned."""
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"A policy is a Policy or a file's path, not {type(path).__name__}.")
        place, name, export = Path(path).expanduser(), os.fspath(path), ""
        document = Document.from_toml(read_text(place, "the policy"), name)
        if document.promise and document.promise.seal != document.digest:
            raise void(name, "the file was edited")
        if snapshot := document.setup.memory:
            beside = place.with_name(snapshot.file_name)
            export = read_text(beside, "the policy's memory", MAX_SNAPSHOT_BYTES)
            if document.promise and digest_of_export(export) != snapshot.digest:
                raise void(name, f"{beside} was edited")
        return cls(document, name, export)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as TOML, with any snapshot of memory in a file beside it."""
        place = Path(path).expanduser()
        if snapshot := self._document.setup.memory:
            write_whole(place.with_name(snapshot.file_name), self._export)
        write_whole(place, self._document.as_toml())

    @property
    def promise(self) -> str | None:
        return self._document.promise.says if self._document.promise else None

    @property
    def models(self) -> list[str]:
        """The names of the models that it answers with."""
        return self._document.models

    def __repr__(self) -> str:
        return f"<Policy: {', then '.join(map(str, self._document.stages))}>"


PolicyChoice = Policy | str | os.PathLike[str]


def policy_of(choice: PolicyChoice) -> Policy:
    return choice if isinstance(choice, Policy) else Policy.load(choice)


def under_policy(policy: Policy, given: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """`solve`'s arguments, with those that the policy decides."""
    document, name = policy._document, policy._name
    setup, own = document.setup, dict[str, Any]()

    def changed(why: str) -> None:
        if document.promise:
            raise void(name, why)

    if given.get("strategy") not in _UNSET:
        raise UsageError("A policy has its own strategy, so give one or the other.")
    named = {
        each.strategy: find_strategy(each.strategy) for each in document.stages if each.strategy
    }
    pinned = ["instructions", "solution_format", "criteria", "max_tokens"]
    for key in pinned + ["judge", "entailment"] * bool(named):
        wanted, value = getattr(setup, key), given.get(key)
        if value not in _UNSET and _as_stored(value) != _as_stored(wanted):
            changed(f"it was tuned with {key} = {wanted!r:.80}" if wanted else f"{key} is new")
        own[key] = wanted if value in _UNSET else value
    if isinstance(own.get("judge"), str):
        own["judge"] = policy._objects.get(own["judge"], own["judge"])
    for key in ("disable_thinking", "local_int8"):
        if getattr(setup, key) not in (None, getattr(settings, key)):
            changed(f"it was tuned with {key} = {str(getattr(setup, key)).lower()}")

    prompts = setup.prompts | checked_prompts(given.get("prompts"))
    for key in (key for key, text in setup.prompts.items() if prompts[key] != text):
        changed(f"the prompt {key} has changed")
    if setup.all_prompts not in (None, digest_of_prompts(prompts)):
        changed("a prompt has changed, in your settings or with this release of Assay")

    memory = given.get("memory")
    if setup.memory and memory not in (False, "off"):
        memory = restored(policy._export, settings, memory if isinstance(memory, Memory) else None)
        if memory._embedder_name != setup.memory.embedder:
            changed(f"its memory was searched with the embedder {setup.memory.embedder or 'none'}")
    elif setup.memory or memory not in (*_UNSET, False, "off"):
        changed(f"it was tuned with{'' if setup.memory else 'out'} memory")

    if document.promise and (drift := drift_of(settings, document)) and drift.detected:
        logger.warning("%s", drift)
    kind = given.get("kind", "general")
    return {
        **given,
        **{key: value for key, value in own.items() if value is not None},
        "strategy": Cascade(document, name, named),
        "models": _models(policy, given.get("models")),
        "kind": setup.kinds[0] if kind == "general" and len(setup.kinds) == 1 else kind,
        "prompts": prompts,
        "memory": "off" if memory in _UNSET else memory,
    }


def beside_policy(policy: Policy, given: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """As `under_policy`, where the given models and memory are for other strategies."""
    known = {_as_stored(each): each for each in _listed(given["models"])}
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


def _listed(models: Any) -> Iterable[Any]:
    return models if isinstance(models, Iterable) and not isinstance(models, str) else [models]


def _models(policy: Policy, given: Any) -> list[str | Model]:
    """Those that are given must be the ones that it was tuned with. Some of them may go unused."""
    used, tuned = policy.models, policy._document.setup.tuned_with
    if given is None:
        return [policy._objects.get(name, name) for name in used]
    known = {_as_stored(each): each for each in _listed(given)}
    if not set(used) <= known.keys() <= {*used, *tuned}:
        raise UsageError(
            f"Other models would void the promise of {policy._name}, which answers with "
            f"{', '.join(used)}. Leave the models out, or tune again."
        )
    return [known[name] for name in used]
