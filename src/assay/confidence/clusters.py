"""Group answers by meaning, cheapest test first: normal form, mathematical equality, entailment."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial

from assay.confidence.maths import formulas_equal
from assay.confidence.normal_form import Form, agree, normal_form, options_of, reply_form
from assay.core.task import Kind
from assay.kernel.scope import current_scope
from assay.kernel.step import journaled

# Whether the first answer implies the second.
Entails = Callable[[str, str], Awaitable[bool]]
# Each new answer is put to an entailment model beside only this many clusters, the largest.
MAX_RIVALS = 5
_CALCULABLE = ({"formula"}, {"formula", "number"})


@dataclass
class Cluster:
    """Answers that mean the same. `answer` is the first; `members` numbers all, as added."""

    answer: str
    form: Form
    members: list[int] = field(default_factory=list)


class Clusters:
    """A question's answers, grouped by meaning. If not `qualified`, a number's unit is ignored."""

    def __init__(
        self, question: str, kind: Kind, entails: Entails | None = None, qualified: bool = True
    ) -> None:
        self._qualified = qualified
        self.found: list[Cluster] = []
        self._kind, self._options, self._entails = kind, options_of(question), entails
        self._known: dict[Form, Cluster] = {}

    @property
    def sizes(self) -> list[int]:
        return [len(cluster.members) for cluster in self.found]

    async def add(self, answer: str) -> Cluster:
        cluster = await self.find(answer)
        if not cluster.members:
            self.found.append(cluster)
        cluster.members.append(sum(self.sizes))
        return cluster

    async def find(self, answer: str) -> Cluster:
        """The cluster that an answer belongs to, which is empty if its meaning is new."""
        form = normal_form(answer, self._kind, self._options)
        form = form if self._qualified else replace(form, qualifiers=frozenset())
        if form not in self._known:
            self._known[form] = await self._match(answer, form) or Cluster(answer, form)
        return self._known[form]

    async def _match(self, answer: str, form: Form) -> Cluster | None:
        ranked = sorted(self.found, key=lambda cluster: -len(cluster.members))
        for cluster in ranked:
            if agree(form, cluster.form):
                known = cluster.form.qualifiers | form.qualifiers
                cluster.form = replace(cluster.form, qualifiers=known)
                return cluster
        for cluster in ranked:
            if {form.sort, cluster.form.sort} in _CALCULABLE:
                pair = [cluster.form.key, form.key]
                check = partial(formulas_equal, *pair)
                if await journaled(current_scope("Clusters"), "match", pair, check, "equal"):
                    return cluster
        if entails := self._entails:
            rivals = [each for each in ranked if "words" in (form.sort, each.form.sort)]
            for cluster in rivals[:MAX_RIVALS]:
                if await entails(answer, cluster.answer) and await entails(cluster.answer, answer):
                    return cluster
        return None


async def equal_answers(question: str, kind: Kind, first: str, second: str) -> bool:
    """Whether two replies give the same answer, as far as can be told without a model."""
    one, other = reply_form(question, kind, first), reply_form(question, kind, second)
    if agree(one, other):
        return True
    return {one.sort, other.sort} in _CALCULABLE and await formulas_equal(one.key, other.key)
