"""Parses gates, such as `faithfulness >= 4` and `pass_rate(valid) >= 95% by topic`."""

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
    "for_review": "the share that awaits review",
}
_MEASURES = {"mean": "{}", "pass_rate": "the pass rate of {}", "worst": "the worst {}"}
_SIGNS = {">=": "at least", "<=": "at most", ">": "above", "<": "below"}
_SIGN = re.compile(r">=|<=|>|<")
_CALL = re.compile(r"(\w+)\s*\((.*)\)")
_SCOPE = re.compile(r"\s(by|where)(?:\s+|$)")
_FORM = "write WHAT SIGN VALUE, such as 'quality >= 4', with one of the signs >=, <=, > and <."


@dataclass(frozen=True)
class Gate:
    """A bound on a `measure`, which is a statistic of a `criterion` or one of `SHARES`.

    With a `field`, the bound must hold in each slice or, if `only` has a value, in that slice.
    """

    measure: str
    criterion: Criterion | None
    sign: str
    bound: float
    field: str = ""
    only: tuple[SliceValue, ...] = ()

    def holds(self, value: float) -> bool:
        """Whether `value` satisfies the bound, allowing for rounding error."""
        high, low = (value, self.bound) if self.is_floor else (self.bound, value)
        return reaches(high, low) if "=" in self.sign else not reaches(low, high)

    @property
    def is_floor(self) -> bool:
        """Whether the bound is a lower bound."""
        return ">" in self.sign

    def shown(self, value: float) -> str:
        """Formats a value of the gate's measure, as a score or a percentage."""
        return f"{value:g}" if self.measure in ("mean", "worst") else f"{100 * value:g}%"

    @property
    def name(self) -> str:
        """The gate as a sentence, such as "quality is at least 4"."""
        what = _MEASURES[self.measure].format(self.criterion.name) if self.criterion else SHARES[self.measure]
        words = f"{what} is {_SIGNS[self.sign]} {self.shown(self.bound)}"
        if self.field:
            words += f" for {named(self.field, *self.only)}" if self.only else f" for each {self.field}"
        lower_is_better = self.criterion and self.criterion.better == "lower" and self.measure != "pass_rate"
        return f"{words} (lower is better)" if lower_is_better else words


def read_gates(rubric: Rubric, written: Iterable[str] = (), fail_under: Iterable[str] = ()) -> list[Gate]:
    """Parses gates, and `fail_under` entries such as `quality=4`. Raises `InputError` for an invalid one."""
    gates: list[Gate] = []
    for argument, entries, read in (
        (option("fail_under"), fail_under, _parse_fail_under),
        ("The gate", written, _parse_gate),
    ):
        for entry in entries:
            try:
                gate = read(entry, rubric)
            except InputError as error:
                raise InputError(f"{argument} '{entry}': {error}") from None
            if read is _parse_fail_under and any(gate.criterion is other.criterion for other in gates):
                raise InputError(
                    f"{option('fail_under')} names {entry.rpartition('=')[0].strip()} twice. Keep one."
                )
            gates += [] if gate in gates else [gate]
    return gates


def _parse_fail_under(entry: str, rubric: Rubric) -> Gate:
    """Parses `CRITERION=SCORE` as the worst acceptable mean, whether higher or lower is better."""
    name, _, value = (part.strip() for part in entry.rpartition("="))
    if not name:
        raise InputError("write CRITERION=SCORE, such as quality=4.")
    criterion = _criterion(name, rubric)
    return Gate(
        "mean", criterion, "<=" if criterion.better == "lower" else ">=", _parse_score(value, criterion)
    )


def _parse_gate(entry: str, rubric: Rubric) -> Gate:
    # A criterion's name may itself contain a comparison sign, so the search starts after it.
    names = [name for name in rubric.by_name if name in entry and _SIGN.search(name)]
    sign = _SIGN.search(entry, max((entry.index(name) + len(name) for name in names), default=0))
    if not sign or not (what := entry[: sign.start()].strip()):
        raise InputError(_FORM)
    measure, criterion = _parse_measure(what, rubric)
    rest = entry[sign.end() :].strip()
    is_label = criterion and rest.lower() in criterion.scale.spellings
    value, *scope = [rest] if is_label else _SCOPE.split(rest, maxsplit=1)
    if not is_label and _SIGN.search(value):
        raise InputError("a gate has one bound. Give a gate for each.")
    bound = (
        _parse_score(value.strip(), criterion)
        if criterion and measure != "pass_rate"
        else _parse_share(value.strip())
    )
    gate = Gate(measure, criterion, sign[0], bound)
    _validate(gate, value.strip())
    return _with_scope(gate, *scope) if scope else gate


def _parse_measure(what: str, rubric: Rubric) -> tuple[str, Criterion | None]:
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
    """Parses a number or a percentage. Returns NaN, which fails every range check, for anything else."""
    try:
        return float(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
    except ValueError:
        return nan


def _parse_score(written: str, criterion: Criterion) -> float:
    scale = criterion.scale
    if written.lower() in scale.spellings:
        return scale.points[scale.spellings[written.lower()]]
    # A mean may lie between the points of any scale: 0.9 on pass/fail is a pass rate.
    is_valid_form = not written.endswith("%") or (scale.low, scale.high) == (0, 1)
    if is_valid_form and scale.low <= (number := _number(written)) <= scale.high:
        return number
    raise InputError(
        f"give a point of the scale ({scale}), or a number from {scale.low:g} to {scale.high:g}."
    )


def _parse_share(written: str) -> float:
    if not 0 <= (share := _number(written)) <= 1:
        raise InputError("give a share, such as 0.05 or 5%.")
    return share


def _validate(gate: Gate, value: str) -> None:
    """Raises `InputError` for a gate that can never pass, or that probably does not say what was meant."""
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


def _with_scope(gate: Gate, word: str, rest: str) -> Gate:
    field, equals, value = (part.strip() for part in rest.partition("="))
    if not field or field.endswith(("!", "<", ">")) or bool(equals) != (word == "where"):
        raise InputError("end it with 'by FIELD' for each slice, or with 'where FIELD = VALUE' for one.")
    unquoted = re.sub(r"""^(["'])(.*)\1$""", r"\2", value.removeprefix("=").strip())
    return replace(gate, field=field, only=(as_value(unquoted),) if equals else ())
