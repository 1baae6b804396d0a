"""One model request as a step: replayed if it is on record, and otherwise tried."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

from assay.core import errors
from assay.core.digest import digest_of
from assay.core.generation import merged
from assay.core.model import Message, Model, Request
from assay.kernel.run import Run
from assay.kernel.scope import Scope, entered
from assay.kernel.step import announce, build_on_failures, claim
from assay.kernel.transcript import message_of, request_data
from assay.kernel.tries import Tries, metered

T = TypeVar("T")


async def ask(
    scope: Scope,
    model: Model,
    request: Request,
    read: Callable[[Message], T],
    tags: dict[str, str],
    timeout: float | None,
) -> T:
    """What `read` makes of the model's reply. Raises `RequestError` if there is no usable one."""
    scope.run.ledger.check_priced(model)
    with scope.run.busy():
        if shared := model._defaults.extra_body:
            request = replace(request, extra_body=merged(shared, request.extra_body or {}))
        _note(scope, request)
        asked = [model.name, request_data(request), scope.seed, *_conditions(scope.run, model)]
        slot = await claim(scope, "model", asked, partial(metered, scope.run, model))
        if model._defaults.reasoning and not request.reasoning:
            request = replace(request, reasoning=model._defaults.reasoning)
        if request.seed is None and scope.seed is not None:
            request = replace(request, seed=int(digest_of(scope.seed, slot.key), 16) % 2**31)
        step, server = slot.result, server_of(model)
        if step and step.tags.get("server", server) != server:
            scope.run.warn_once(
                f"The recorded replies of {model.name} came from another address, and are reused. "
                "Start afresh unless the model there is the same."
            )
        if step is None:
            if earlier := ", ".join(scope.run.replay.replaced_by(model.name)):
                scope.run.warn_once(
                    f"This run's recorded replies are from {earlier}, so {model.name} is asked "
                    "anew, and paid."
                )
            with entered(None):  # tasks that the client library starts are not the script's
                tags = tags | {"server": server} if server else tags
                step = await Tries(scope, slot, model, request, tags, timeout).make()
        elif "text" in step.output:
            build_on_failures(scope)
            if used := step.charge.usage.output_tokens:
                scope.run.lengths[model.name].add(used)
    announce(scope, slot, step)
    if (
        request.logprobs
        and step.output.get("text")
        and not step.output.get("tool_calls")
        and "logprobs" not in step.output
    ):
        scope.run.warn_once(lacks_logprobs(model))
    try:
        return read(message_of(step.output, model.name))
    except errors.RequestError:
        scope.failures.append(step)
        raise


def lacks_logprobs(model: Model) -> str:
    return f"{model.name} gave a reply without log-probabilities."


def _note(scope: Scope, request: Request) -> None:
    for each in scope.meters:
        if each.requests is not None:
            each.requests.append(request)
    for name in request.extra_body or ():
        if name in ("temperature", "top_p", "seed") and getattr(request, name) is not None:
            scope.run.warn_once(f"extra_body sets {name}, which overrides the one that was chosen.")


@cache
def _digest(origin: str) -> str:
    return digest_of(origin)[:8]


def server_of(model: Model) -> str | None:
    """A digest, because an address can hold a secret."""
    return model._origin and _digest(model._origin)


def _conditions(run: Run, model: Model) -> list[Mapping[str, Any]]:
    """What else a reply depends on. With the usual settings that is nothing, or its server.

    An old run's replies may be from any settings. If it `trusts_old_replies`, they are taken to be
    from those of today, and otherwise from the usual ones.
    """
    unusual, trusting = bool(model._conditions), run.options.trusts_old_replies
    if run.predates_conditions and model._origin and unusual == trusting:
        run.warn_once(
            "Assay 0.1.0 began this run, and did not record disable_thinking or local_int8. Its "
            "replies are reused, so start afresh if either has changed since."
        )
        return []
    conditions = dict(model._conditions)
    if model._origin and not trusting and not run.predates_conditions:
        conditions["server"] = server_of(model)
    return [conditions] if conditions else []
