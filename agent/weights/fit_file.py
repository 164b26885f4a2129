"""The fit file: weights that turn a judge's scores and the evidence into people's ratings."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from amicus.analysis.regression import Formula
from amicus.criterion import Criterion
from amicus.evidence import Evidence
from amicus.file_writer import FileKind
from amicus.item import digest
from amicus.rubric import Rubric
from amicus.scale import Scale
from amicus.user_files import read_stored
from amicus.verdict import Score

FORMAT_VERSION = 1
JUDGE = "judge."


class Fit(BaseModel):
    """For each criterion, formulas in order of preference.

    `tools` holds each tool's identity, and `others` the judges of the other runs that it draws on.
    """

    version: int = FORMAT_VERSION
    judge: str
    rubric: str
    tools: dict[str, dict[str, Any]] = {}
    others: list[str] = []
    criteria: dict[str, list[Formula]]

    @classmethod
    def load(cls, path: Path) -> "Fit":
        return read_stored(cls, path, "fit file")

    def save(self, path: Path) -> None:
        FIT_FILE.write(path, self.model_dump_json(indent=1) + "\n")


FIT_FILE = FileKind("an earlier fit", Fit.load)


def rubric_digest(rubric: Rubric) -> str:
    """Of what the judge is told, so that a rubric's file can be renamed and its format can gain fields."""
    told: dict[str, Any] = {"task": True, "criteria": {"__all__": set(Criterion.model_fields) - {"needs"}}}
    return digest(rubric.model_dump(mode="json", include=told, exclude_defaults=True))


def inputs_of(scores: Mapping[str, Score], evidence: Iterable[Evidence]) -> dict[str, float]:
    """The numbers that a formula can use: `judge.CRITERION`, `TOOL` and `TOOL.DETAIL`."""
    # A fitted score with none of the judge's beside it came from the evidence alone.
    inputs = {
        JUDGE + name: s.own for name, s in scores.items() if s.method != "fitted" or s.judged is not None
    }
    inputs |= {
        f"{JUDGE}{name}.certainty": max(s.distribution.values())
        for name, s in scores.items()
        if s.distribution
    }
    for entry in evidence:
        # A call that the judge narrowed measures something else.
        if not entry.arguments:
            inputs |= {f"{entry.tool}.{name}": value for name, value in entry.details.items()}
            if entry.value is not None:
                inputs[entry.tool] = entry.value
    return inputs


def needs_judge(formulas: Iterable[Formula]) -> bool:
    """Whether a score of the judge's own has any weight."""
    return any(name.startswith(JUDGE) for formula in formulas for name in formula.terms)


def fitted(score: Score | None, value: float, scale: Scale, formula: Formula | None = None) -> Score:
    """The score with a fused value. The judge's own, if it was asked, is kept beside it."""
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
    """False if people rated on another scale than the rubric's."""
    return scale.low <= formula.range[0] and formula.range[1] <= scale.high


def _interval(value: float, formula: Formula, scale: Scale) -> tuple[float, float]:
    low, high = (scale.low, scale.high) if keeps_scale(formula, scale) else formula.range
    return max(value - formula.margin, low), min(value + formula.margin, high)
