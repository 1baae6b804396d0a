"""When the panel stops, and how it says so."""

from collections.abc import Sequence
from dataclasses import dataclass

from assay.memory.knowledge import Parameters
from assay.strategies.panel.support import Standing

# In nats. Four samples that agree have 0, and three against one have 0.56.
LOW_ENTROPY = 0.3
# Each further round by a second route is one more blind answer, and few agree after this many.
ROUNDS_BY_ROUTES = 4


@dataclass(frozen=True)
class StopRules:
    """The panel's parameters. Those that were `chosen` hold against evidence too."""

    parameters: Parameters
    chosen: frozenset[str]
    error_rate: float

    def allowed(self, now: Standing) -> int:
        """An answer that evidence is against, or has yet to settle, does not shorten the rounds."""
        rules = self.parameters
        if now.source == "evidence" and "max_rounds" not in self.chosen:
            rules = rules.model_copy(update={"max_rounds": max(ROUNDS_BY_ROUTES, rules.min_rounds)})
        is_open = now.finding == "disagrees" or (now.source == "evidence" and not now.settled)
        confidence = 0 if is_open else now.confidence or 0
        return rules.rounds_allowed(self.error_rate, confidence)

    def reason(self, now: Standing, before: Standing | None, answers: Sequence[str]) -> str | None:
        """Why to stop after these rounds' `answers`, or None to go on."""
        rules, number, verdict = self.parameters, len(answers), now.answer.verdict
        if verdict:
            return "passed"
        has_done_enough, is_sure = number >= rules.min_rounds, (now.confidence or 0) >= rules.tau
        held = {"min_rounds": not has_done_enough, "tau": not is_sure}
        if now.settled and not any(held.get(name) for name in self.chosen):
            return now.settled
        if has_done_enough and verdict is None and now.source != "evidence":
            if is_sure and not now.finding:
                return "confident"
            if now.confidence is None and answers[-1] in answers[:-1]:
                return "unchanged"
            if now.entropy is not None and now.entropy <= LOW_ENTROPY:
                return "low_entropy"
            earlier = before.entropy if before else None
            if now.entropy is not None and earlier is not None and now.entropy >= earlier:
                return "entropy_stalled"
        return "max_rounds" if number >= self.allowed(now) else None

    def in_words(self, reason: str | None, now: Standing, number: int) -> str:
        rules = self.parameters
        rated = (
            "no stated confidence" if now.confidence is None else f"confidence {now.confidence:.2f}"
        )
        rated += "" if now.entropy is None else f", entropy {now.entropy:.2f}"
        if reason:
            why = f"stopping ({reason.replace('_', ' ')})"
        elif now.answer.verdict is not None:
            why = "going on, because the check fails"
        elif now.finding == "disagrees":
            why = "going on, because the evidence disagrees"
        elif now.source == "evidence" and not now.settled:
            why = "going on, because no answer has two votes"
        elif number < rules.min_rounds:
            why = f"going on, to at least {rules.min_rounds} rounds"
        elif now.confidence is None:
            why = "going on, because the answer is still changing"
        else:
            why = f"going on, because that is under {rules.tau:g}"
        whose = {"route": "the second route", "example": "the verified example"}
        stands = f"{whose.get(now.answer.action, f'round {now.answer.round}')}'s answer stands"
        most = max(self.allowed(now), number)
        return f"Round {number} of up to {most}: {stands}, with {rated}; {why}."
