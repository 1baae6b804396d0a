"""The prompts of release 0.1.0, whose policies hold one digest of all of them and not their text.

Knowing each, a later release voids such a policy only if it changes a prompt that the policy uses.
"""

from assay.core.digest import digest_of

_DIGESTS = """
adversarial.rival=84481e dialectic.antithesis=14ecf4 dialectic.tension=e261c4 ensemble.refine=b96051
format.code=9aeacf format.confidence=615c55 format.criteria=12feab format.knowledge=ba14e8
format.logic=c315f3 format.math=7bc1fa format.recalled=f2f724 judge.compare=86f9e9
judge.entails=3d648f judge.score=653bde loop.afresh=c45ab3 memory.distil=d87ee5 panel.expert=1f6981
panel.insight=b62a0d panel.revise=201844 panel.student=99820b reflection.critique=ed788e
reflection.frame=6241bf reflection.gather=12a2d7 repair.failure=7977fa repair.revise=e151fa
self-refine.revise=0079d3 synthesis.decide=adf3e6 synthesis.settle=e8172c tree.extend=d7df7e
tree.propose=eb3c85 tree.refine=2cd568 vote.ending=a11040
"""


def is_first_wording(name: str, text: str) -> bool:
    return f"{name}={digest_of(text)[:6]}" in _DIGESTS.split()
