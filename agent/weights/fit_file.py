"""The file that `amicus fit` writes, and the inputs and outputs of its formulas."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from amicus.analysis.regression import Formula
from amicus.evidence import Evidence
from amicus.file_writer import FileKind
from amicus.scale import Scale
from amicus.user_files import read_stored
from amicus.verdict import Score

FORMAT_VERSION = 1
JUDGE = "judge."


class Fit(BaseModel):
    """A fit file: regression formulas for each criterion, in order of preference.

    `tools` holds each tool's identity, and `others` the judges of the other runs that are inputs.
    """

    version: int = FORMAT_VERSION
    judge: str
    rubric: str
    tools: dict[str, dict[str, Any]] = {}
    others: list[str] = []
    criteria: dict[str, list[Formula]]

    @classmethod
    def load(cls, path: Path) -> "Fit":
        """Reads a fit file. Raises `InputError` if it is not one."""
        return read_stored(cls, path, "fit file")

    def save(self, path: Path) -> None:
        """Writes the file. It overwrites only an earlier fit."""
        FIT_FILE.write(path, self.model_dump_json(indent=1) + "\n")


FIT_FILE = FileKind("an earlier fit", Fit.load)


def inputs_of(scores: Mapping[str, Score], evidence: Iterable[Evidence]) -> dict[str, float]:
    """Returns the numbers that a formula can use: `judge.CRITERION`, `TOOL` and `TOOL.DETAIL`."""
    # A fitted score without `judged` came from the evidence alone.
    inputs = {
        JUDGE + name: s.own for name, s in scores.items() if s.method != "fitted" or s.judged is not None
    }
    inputs |= {
        f"{JUDGE}{name}.certainty": max(s.distribution.values())
        for name, s in scores.items()
        if s.distribution
    }
    for entry in evidence:
        # A call with arguments measures something other than what was fitted.
        if not entry.arguments:
            inputs |= {f"{entry.tool}.{name}": value for name, value in entry.details.items()}
            if entry.value is not None:
                inputs[entry.tool] = entry.value
    return inputs


def needs_judge(formulas: Iterable[Formula]) -> bool:
    """Whether any formula uses a score of the language model."""
    return any(name.startswith(JUDGE) for formula in formulas for name in formula.terms)


def fitted(score: Score | None, value: float, scale: Scale, formula: Formula | None = None) -> Score:
    """Returns the score with the fitted value. The model's own score, if any, is kept as `judged`."""
    if score is None:
        label = None if scale.kind == "numeric" else scale.nearest(value)
        interval = _interval(value, formula, scale) if formula else None
        return Score(value=value, method="fitted", label=label, interval=interval)
    update = {
        "value": value,
        "method": "fitted",
        "judged": score.value,
        "interval": formula and _interval(value, formula, scale),
        "label": score.label and scale.nearest(value),
    }
    return score.model_copy(update=update)


def keeps_scale(formula: Formula, scale: Scale) -> bool:
    """Whether the formula predicts on the rubric's scale. People may have rated on another."""
    return scale.low <= formula.range[0] and formula.range[1] <= scale.high


def _interval(value: float, formula: Formula, scale: Scale) -> tuple[float, float]:
    low, high = (scale.low, scale.high) if keeps_scale(formula, scale) else formula.range
    return max(value - formula.margin, low), min(value + formula.margin, high)
