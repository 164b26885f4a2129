"""Reads gates, such as `faithfulness >= 4` and `pass_rate(valid) >= 95% by topic`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import nan

from amicus.criterion import Criterion
from amicus.errors import InputError, unknown
from amicus.eval_runs.results.score_values import WEIGHTED
from amicus.eval_runs.results.slices.values import SliceValue, as_value, named
from amicus.options import option
from amicus.rubric import Rubric
from amicus.verdict import reaches

SHARES = {
    "unscored": "the unscored share",
    "failed_required": "the share that fails a required criterion",
    "app_failed": "the share on which the app fails",
}
_MEASURES = {"mean": "{}", "pass_rate": "the pass rate of {}", "worst": "the worst {}"}
_SIGNS = {">=": "at least", "<=": "at most", ">": "above", "<": "below"}
_SIGN = re.compile(r">=|<=|>|<")
_CALL = re.compile(r"(\w+)\s*\((.*)\)")
_SCOPE = re.compile(r"\s(by|where)(?:\s+|$)")
_FORM = "write WHAT SIGN VALUE, such as 'quality >= 4', with one of the signs >=, <=, > and <."


@dataclass(frozen=True)
class Gate:
    """A bound on a `measure`: of a `criterion`, or one of `SHARES`.

    With a `field` it must hold in each slice or, if `only` has a value, in that one.
    """

    measure: str
    criterion: Criterion | None
    sign: str
    bound: float
    field: str = ""
    only: tuple[SliceValue, ...] = ()

    def holds(self, value: float) -> bool:
        high, low = (value, self.bound) if self.is_floor else (self.bound, value)
        return reaches(high, low) if "=" in self.sign else not reaches(low, high)

    @property
    def is_floor(self) -> bool:
        return ">" in self.sign

    def shown(self, value: float) -> str:
        return f"{value:g}" if self.measure in ("mean", "worst") else f"{100 * value:g}%"

    @property
    def name(self) -> str:
        """What should hold, in words."""
        what = _MEASURES[self.measure].format(self.criterion.name) if self.criterion else SHARES[self.measure]
        words = f"{what} is {_SIGNS[self.sign]} {self.shown(self.bound)}"
        if self.field:
            words += f" for {named(self.field, *self.only)}" if self.only else f" for each {self.field}"
        is_turned = self.criterion and self.criterion.better == "lower" and self.measure != "pass_rate"
        return f"{words} (lower is better)" if is_turned else words


def read_gates(rubric: Rubric, written: Iterable[str] = (), fail_under: Iterable[str] = ()) -> list[Gate]:
    """`fail_under` takes entries such as `quality=4`. Raises `InputError` for any mistake."""
    gates: list[Gate] = []
    for argument, entries, read in (
        (f"{option('fail_under')}", fail_under, _floor),
        ("The gate", written, _gate),
    ):
        for entry in entries:
            try:
                gate = read(entry, rubric)
            except InputError as error:
                raise InputError(f"{argument} '{entry}': {error}") from None
            if read is _floor and any(gate.criterion is other.criterion for other in gates):
                raise InputError(
                    f"{option('fail_under')} names {entry.rpartition('=')[0].strip()} twice. Keep one."
                )
            gates += [] if gate in gates else [gate]
    return gates


def _floor(entry: str, rubric: Rubric) -> Gate:
    """The worst mean that will do, whichever way is better."""
    name, _, value = (part.strip() for part in entry.rpartition("="))
    if not name:
        raise InputError("write CRITERION=SCORE, such as quality=4.")
    criterion = _criterion(name, rubric)
    return Gate("mean", criterion, "<=" if criterion.better == "lower" else ">=", _point(value, criterion))


def _gate(entry: str, rubric: Rubric) -> Gate:
    # A criterion's name may hold anything, a sign too.
    names = [name for name in rubric.by_name if name in entry and _SIGN.search(name)]
    sign = _SIGN.search(entry, max((entry.index(name) + len(name) for name in names), default=0))
    if not sign or not (what := entry[: sign.start()].strip()):
        raise InputError(_FORM)
    measure, criterion = _subject(what, rubric)
    rest = entry[sign.end() :].strip()
    is_label = criterion and rest.lower() in criterion.scale.spellings
    value, *scope = [rest] if is_label else _SCOPE.split(rest, maxsplit=1)
    if not is_label and _SIGN.search(value):
        raise InputError("a gate has one bound. Give a gate for each.")
    bound = (
        _point(value.strip(), criterion) if criterion and measure != "pass_rate" else _share(value.strip())
    )
    gate = Gate(measure, criterion, sign[0], bound)
    _check_sense(gate, value.strip())
    return _scoped(gate, *scope) if scope else gate


def _subject(what: str, rubric: Rubric) -> tuple[str, Criterion | None]:
    if what in rubric.by_name:
        return "mean", rubric.by_name[what]
    if what in SHARES:
        return what, None
    if not (call := _CALL.fullmatch(what)):
        return "mean", _criterion(what, rubric, SHARES)
    if call[1] not in _MEASURES:
        raise unknown("measure", call[1], _MEASURES)
    return call[1], _criterion(call[2].strip(), rubric)


def _criterion(name: str, rubric: Rubric, others: Iterable[str] = ()) -> Criterion:
    criteria = {WEIGHTED.name: WEIGHTED} | rubric.by_name
    if name not in criteria:
        own = " Items' own criteria count in 'weighted'." if rubric.criteria_from else ""
        raise InputError(f"{unknown('criterion', name, [*criteria, *others])}{own}")
    return criteria[name]


def _number(written: str) -> float:
    """NaN, which lies in no range, if it is none."""
    try:
        return float(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
    except ValueError:
        return nan


def _point(written: str, criterion: Criterion) -> float:
    scale = criterion.scale
    if written.lower() in scale.spellings:
        return scale.points[scale.spellings[written.lower()]]
    # A mean may lie between the points of any scale: 0.9 on pass/fail is a pass rate.
    is_meant = not written.endswith("%") or (scale.low, scale.high) == (0, 1)
    if is_meant and scale.low <= (number := _number(written)) <= scale.high:
        return number
    raise InputError(
        f"give a point of the scale ({scale}), or a number from {scale.low:g} to {scale.high:g}."
    )


def _share(written: str) -> float:
    if not 0 <= (share := _number(written)) <= 1:
        raise InputError("give a share, such as 0.05 or 5%.")
    return share


def _check_sense(gate: Gate, value: str) -> None:
    """Refuses what would not test what its writer meant."""
    criterion = gate.criterion
    if not criterion and gate.is_floor:
        raise InputError(f"{gate.measure} is bounded from above, as in '{gate.measure} <= 5%'.")
    if not criterion and gate.bound == 1 and not value.endswith("%"):
        raise InputError(f"{gate.measure} is a share, not a count. Write 100% if all may be.")
    if criterion is WEIGHTED and gate.measure == "pass_rate":
        raise InputError("weighted has no pass mark. Bound its mean, or worst(weighted).")
    if criterion and gate.measure == "worst" and gate.is_floor == (criterion.better == "lower"):
        side = "<=" if gate.is_floor else ">="
        raise InputError(f"for {criterion.name} {criterion.better} is better, so its worst takes {side}.")
    on_scale = criterion and gate.measure != "pass_rate"
    ends = (criterion.scale.low, criterion.scale.high) if criterion and on_scale else (0, 1)
    if not any(map(gate.holds, ends)):
        raise InputError(f"nothing can be {_SIGNS[gate.sign]} {gate.shown(gate.bound)}.")


def _scoped(gate: Gate, word: str, rest: str) -> Gate:
    field, equals, value = (part.strip() for part in rest.partition("="))
    if not field or field.endswith(("!", "<", ">")) or bool(equals) != (word == "where"):
        raise InputError("end it with 'by FIELD' for each slice, or with 'where FIELD = VALUE' for one.")
    unquoted = re.sub(r"""^(["'])(.*)\1$""", r"\2", value.removeprefix("=").strip())
    return replace(gate, field=field, only=(as_value(unquoted),) if equals else ())
