"""What tuning found. Later releases may add fields."""

from dataclasses import dataclass, field
from typing import Literal

from assay.core.usage import Usage
from assay.policy.policy import Policy
from assay.tuning.evidence import Bin, Measured
from assay.tuning.frontier import FrontierPoint
from assay.tuning.goal import Goal

CostUnit = Literal["usd", "tokens", "weighed tokens"]


@dataclass(frozen=True, kw_only=True)
class TuningFigures:
    """What a tuning found.

    `summary` is the promise, or why there is none. There is a `policy` only if `certified`.
    `stages`, `measured`, `curve` and `calibration` are the policy's, or else those of the one that
    came nearest. They and the `baselines` are measured on the questions that did not choose it.
    `prompt` is the name of its template, if there were rivals, and `examples` says whether it is
    shown verified ones. `frontier` has the other policies that are worth knowing of, and `choice`
    says why this one was taken. `signals` says what confidence each model gave, and `command` uses
    the policy. `models` are all that it could ask. Their costs were compared in the `cost_unit`.
    """

    version: int = 1
    certified: bool = False
    summary: str
    policy: Policy | None = None
    goal: Goal
    run_id: str | None = None
    data: str
    questions: int
    chosen_on: int = 0
    searched: int = 0
    prompt: str | None = None
    stages: list[str] = field(default_factory=list)
    measured: Measured | None = None
    baselines: list[Measured] = field(default_factory=list)
    curve: list[Measured] = field(default_factory=list)
    calibration: list[Bin] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    stopped: str | None = None
    usage: Usage = field(default_factory=Usage)
    tested_on: int = 0
    trained_on: int = 0
    examples: bool = False
    by_field: bool = False
    frontier: list[FrontierPoint] = field(default_factory=list)
    choice: str = ""
    signals: str = ""
    command: str = ""
    models: list[str] = field(default_factory=list)
    cost_unit: CostUnit = "tokens"
