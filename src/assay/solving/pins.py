"""What a policy pins of the options that it was tuned with, and what would void its promise."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from assay.answers.base import READER_VERSION
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.files import read_text
from assay.core.functions import FUNCTION
from assay.core.key import Key
from assay.core.log import logger
from assay.core.model import Model
from assay.core.option import options_in
from assay.learning.labels import drift_of
from assay.learning.memory import Memory
from assay.learning.snapshots import restored
from assay.parts.spec import ChosenStrategy
from assay.policy.cascade import PolicyStrategy, void
from assay.policy.classifier import NoModel
from assay.policy.document import Document, Setup
from assay.policy.files import with_pinned
from assay.policy.first_prompts import is_first_wording
from assay.policy.policy import Policy
from assay.providers.endpoint import host_of
from assay.runtime.connections import custom_url
from assay.runtime.settings import ModelSettings, Settings
from assay.solving.options import SolveOptions, described
from assay.solving.own_code import changed_files, code_of
from assay.strategies.registry import AUTO, find_strategy, prompts_of
from assay.verifiers import function

_PASSED = "the function "  # starts the stage of a strategy that no text names
_BODIES = "an endpoint's extra_body"
_CODE = ("scorer", "tools")
_PATHS = "path of a server's address"
_KEY, _KEY_FILE = "key", "its key's file"
_RULES = "schema's validators"
_DOUBTFUL = (
    *_CODE,
    _KEY,
    _RULES,
    _PATHS,
)  # another Python, or a server that has moved, changes these too

_known_to_be_old: set[str | None] = set()  # the policies that this process has warned of


def stage_name(strategy: ChosenStrategy, label: str) -> str:
    return strategy.text or _PASSED + label


def pinned_by_value(runs_strategy: bool) -> list[str]:
    pins = ("value", "strategy") if runs_strategy else ("value",)
    return [name for name, each in options_in(SolveOptions).items() if each.pin in pins]


def digests_of(
    options: SolveOptions, parts: Mapping[str, ChosenStrategy], settings: Settings
) -> dict[str, str]:
    """Of what a policy depends on and cannot hold. `parts` are the strategies of its stages."""
    used = {str(described(each)).partition(":")[0] for each in options.models}
    used |= {"openai"} if "openai-responses" in used else set()
    found = {
        **{name: getattr(options, name) for name in (*_CODE, "experts")},
        **{name: code_of(it) for name, it in parts.items() if not (it.built_in and it.text)},
        _RULES: options.schema and options.schema.rules,
        _BODIES: {name: it for name, it in settings.extra_bodies.items() if parts or name in used},
    }
    if isinstance(key := options.key, Key):
        found |= {_KEY: Key(key.function), _KEY_FILE: key.file and _text_of(key)}
    urls = filter(None, (custom_url(each, settings) for each in sorted(used)))
    found[_PATHS] = [urlsplit(each).path.rstrip("/") for each in urls]
    return {name: digest_of(described(value))[:16] for name, value in found.items() if value}


def _text_of(key: Key) -> list[str]:
    assert key.file
    return [read_text(key.file, "the key's file").replace("\r\n", "\n"), key.name]


def digests_of_check(verifier: Callable[[str], Any]) -> tuple[str, str]:
    """Of the check itself, and of what it adds to a prompt."""
    check = function(verifier)
    return digest_of(check.identity)[:16], digest_of(check.hint, check.output_schema)[:16]


def server_of(provider: str, settings: Settings) -> str:
    return host_of(url) if (url := custom_url(provider, settings)) else "its usual address"


def under_policy(
    policy: Policy, given: SolveOptions, settings: Settings, offered: Iterable[ChosenStrategy] = ()
) -> SolveOptions:
    """The options, with those that the policy decides. Its function may be among the `offered`."""
    document, setup = policy._document, policy._document.setup
    names = [each.strategy for each in document.stages if each.strategy]
    parts = {name: _part(policy, name, given.strategy, offered) for name in names}
    if given.strategy not in (AUTO, *(each for each in parts.values() if not each.text)):
        raise UsageError("A policy has its own strategy, so give one or the other.")
    if given.schema and setup.check_prompt and "schema" not in setup.pins:
        given = given.with_schema_as_check()
    unset = set(pinned_by_value(bool(parts))) - given.given().keys()
    pins = {name: value for name, value in setup.pins.items() if name in unset}
    if "judge" in pins:
        known = {**policy._objects, **{_plain(each): each for each in given.models}}
        pins["judge"] = known.get(pins["judge"], pins["judge"])
    if "key" in setup.pins and given.key is None:
        pins["key"] = Key(setup.pins["key"], _folder_of(policy, setup.pins["key"]))
    pins |= {name: it for name, it in policy._types.items() if not getattr(given, name)}
    memory = "off" if given.memory in (None, "auto") else given.memory
    if setup.memory and given.memory != "off":
        memory = restored(policy._export, settings, memory if isinstance(memory, Memory) else None)
    options = replace(
        given.changed(**pins),
        strategy=PolicyStrategy.of(document, policy._name, parts, policy._classifier),
        models=_models(policy, given.models),
        kind=setup.kinds[0] if given.kind == "general" and len(setup.kinds) == 1 else given.kind,
        prompts={**setup.prompts, **given.prompts},
        memory=memory,
        files=with_pinned(setup, given.files, Path(policy._name).expanduser().parent),
    )
    if document.promise:
        digests = digests_of(options, parts, settings)
        for why in (*_changes(setup, options, parts, settings), *_edits(setup, digests, parts)):
            raise UsageError(void(policy._name, why))
        if setup.reader < READER_VERSION and document.id not in _known_to_be_old:
            _known_to_be_old.add(document.id)
            logger.warning("%s", _read_otherwise(policy))
        for doubt in _doubts(document, options, digests, settings):
            logger.warning("%s", doubt)
    return options


def beside_policy(
    policy: Policy, given: SolveOptions, settings: Settings, offered: Iterable[ChosenStrategy] = ()
) -> SolveOptions:
    """As `under_policy`, where the given strategy, models and memory are for other arms."""
    known = {described(each): each for each in given.models}
    models = tuple(known.get(name) or policy._objects.get(name, name) for name in policy.models)
    own = replace(given, strategy=AUTO, models=models, memory=None)
    return under_policy(policy, own, settings, offered)


def _part(
    policy: Policy, name: str, given: ChosenStrategy, offered: Iterable[ChosenStrategy]
) -> ChosenStrategy:
    """The strategy of a stage."""
    if not name.startswith(_PASSED):
        if name not in policy._parts:
            policy._parts[name] = find_strategy(name, _folder_of(policy, name))
        return policy._parts[name]
    named = (each for each in offered if stage_name(each, each.name) == name)
    chosen = given if not given.text else next(named, policy._parts.get(name))
    if chosen is None:
        raise UsageError(
            f"{policy._name} answers with {name}, which was passed in Python. Pass it again as "
            "strategy=, or tune with its FILE.py:FUNCTION."
        )
    return chosen


def _folder_of(policy: Policy, name: str) -> Path:
    """A function's file is in the current folder, or beside the policy."""
    away = (found := FUNCTION.fullmatch(name)) and not Path(found[1]).expanduser().exists()
    return Path(policy._name).expanduser().parent if away else Path()


def _changes(
    setup: Setup, options: SolveOptions, parts: Mapping[str, ChosenStrategy], settings: Settings
) -> Iterator[str]:
    pins, memory = setup.pins, options.memory
    for name in pinned_by_value(bool(parts)):
        usual = options_in(SolveOptions)[name].default
        wanted, now = _plain(pins.get(name, usual)), _plain(getattr(options, name))
        if now != wanted:
            yield (
                f"it was tuned with {name} = {wanted!r:.80}"
                if wanted != usual
                else f"{name} is new"
            )
    unless_pinned = ModelSettings().of_provider("a server")  # the rest did not matter
    for name, now in settings.of_provider().items():
        if (wanted := pins.get(name, unless_pinned.get(name, now))) != now:
            yield f"it was tuned with {name} = {str(wanted).lower()}"
    for name, text in setup.prompts.items():
        if options.prompts[name] != text:
            yield f"the prompt {name} has changed"
    for name, prompt in (each for part in parts.values() for each in prompts_of(part).items()):
        text = options.prompts.get(name, prompt.text)
        if name in setup.prompts or prompt.since > setup.revision:
            continue
        if not (setup.all_prompts and is_first_wording(name, text)):
            yield f"the prompt {name} has changed, in your settings or with this release of Assay"
    check = options.verifier
    if (
        setup.check_prompt
        and check is not None
        and setup.check_prompt != digests_of_check(check)[1]
    ):
        yield "this check asks the model for another shape of answer"
    if bool(setup.memory) == (memory == "off"):
        yield f"it was tuned with{'' if setup.memory else 'out'} memory"
    elif (
        setup.memory
        and isinstance(memory, Memory)
        and memory._embedder_name != setup.memory.embedder
    ):
        yield f"its memory was searched with the embedder {setup.memory.embedder or 'none'}"


def _edits(
    setup: Setup, digests: Mapping[str, str], parts: Mapping[str, ChosenStrategy]
) -> Iterator[str]:
    for name, now in {_BODIES: None, **digests}.items():
        if (
            name not in _DOUBTFUL
            and setup.digests.get(name, None if name == _BODIES else now) != now
        ):
            yield f"{'an expert' if name == 'experts' else name} has changed"
    for path in changed_files(setup.files, parts):
        yield f"its function reads {path}, which has changed or is not here"


def _doubts(
    document: Document, options: SolveOptions, digests: Mapping[str, str], settings: Settings
) -> Iterator[str]:
    """Changes that may well be harmless: a server moves, and a check's file is copied."""
    setup, check = document.setup, options.verifier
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
    for name in _DOUBTFUL:
        if name in digests and setup.digests.get(name, digests[name]) != digests[name]:
            yield (
                f"The policy was tuned before the {name} changed. "
                "Its promise is void unless the results are the same."
            )
    if (drift := drift_of(settings, document)) and drift.detected:
        yield str(drift)


def _read_otherwise(policy: Policy) -> str:
    setup, promise = policy._document.setup, policy._document.promise
    assert promise
    flags = [f"--model {each}" for each in setup.tuned_with]
    flags += [f"--type {each}" for each in setup.kinds if setup.kinds == (each,) != ("general",)]
    flags += [f"--max-error {promise.max_error}"] * bool(promise.max_error)
    return (
        f"The promise of {policy._name} was measured with an older reader of answers, which "
        "misread some. To certify it again from its stored samples, repeat the command that tuned "
        "it. If any option differs, such as --samples, --seed or --schema, new samples are paid "
        f"for: assay tune DATA {' '.join(flags)} OTHER_OPTIONS --resume {promise.run} --out POLICY"
    )


def _plain(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else described(value)


def _models(policy: Policy, given: tuple[str | Model, ...]) -> tuple[str | Model, ...]:
    """Those that are given must be the ones that it was tuned with. Some of them may go unused."""
    used, tuned = policy.models, policy._document.setup.tuned_with
    if not given:
        return tuple(policy._objects.get(name, name) for name in used) or (NoModel(),)
    known = {_plain(each): each for each in given}
    if not set(used) <= known.keys() <= {*used, *tuned}:
        raise UsageError(
            f"Other models would void the promise of {policy._name}, which answers with "
            f"{', '.join(used) or 'its classifier'}. Leave the models out, or tune again."
        )
    return tuple(known[name] for name in used) or (NoModel(),)
