"""Pairs the calls of a run with the expected ones, and says where they differ."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Literal

from amicus.evidence import Finding
from amicus.messages.model import as_json
from amicus.tools.measures.calls.argument_rules import ArgumentRule
from amicus.tools.measures.calls.records import ActualCall, ExpectedCall
from amicus.tools.text.json_values import JsonPath, Shape, brief, format_path

Order = Literal["strict", "any", "subsequence", "superset", "subset"]
ALLOW_OTHERS = ("superset", "subsequence")

# This bounds only the search for the call that a note names. It cannot change whether a run passes.
_NEAR = 10
_MOST_DIFFERENCES = 3


@dataclass(frozen=True)
class CallComparison:
    """The result of a comparison. A fault is a call that is missing, unexpected, misplaced or different.

    The `certain` ones would stand even if the run had made further calls that were not read.
    """

    matched: int
    faults: list[Finding]
    certain: list[Finding]


def compare(
    expected: Sequence[ExpectedCall],
    made: Sequence[ActualCall],
    order: Order,
    rules: Mapping[str, ArgumentRule],
    steps: int,
) -> CallComparison:
    """Matches the calls made in a run of `steps` steps to the expected ones. Failed calls are ignored."""
    fits = _fits(expected, made, rules)
    failed = sum(call.failed << at for at, call in enumerate(made))
    sound = [mask & ~failed for mask in fits]
    pairs = (
        _in_batches(sound, made) if order in ("strict", "subsequence") else _in_any_order(sound, len(made))
    )
    taken = sum(1 << at for at in pairs.values())
    rest = [0 if at in pairs else mask & ~taken for at, mask in enumerate(sound)]
    moved = _in_any_order(rest, len(made))
    wrong = [made[at].finding(f"{made[at].call.name} is out of order") for at in moved.values()]
    used = {*pairs.values(), *moved.values()}
    spare = [call for at, call in enumerate(made) if not (at in used or call.failed)]
    missing = []
    for at, wanted in enumerate(expected):
        if at in pairs or at in moved:
            continue
        if near := list(islice((call for call in spare if call.call.name == wanted.name), _NEAR)):
            call = max(near, key=lambda call: len(call.values.items() & wanted.values.items()))
            spare.remove(call)
            wrong.append(call.finding(f"in {wanted.name}, {_differences(wanted, call, rules[wanted.name])}"))
        elif order != "subset" and (tried := fits[at] & failed):
            missing.append(made[tried.bit_length() - 1].finding(f"the expected call of {wanted.name} failed"))
        elif order != "subset":
            missing.append(Finding.at_step(steps, f"the run ends without the expected call {wanted}"))
    if order in ALLOW_OTHERS:
        return CallComparison(len(pairs), wrong + missing, [])
    wrong += [call.finding(f"this call of {call.call.name} is not expected") for call in spare]
    return CallComparison(len(pairs), wrong + missing, wrong)


def _fits(
    expected: Sequence[ExpectedCall], made: Sequence[ActualCall], rules: Mapping[str, ArgumentRule]
) -> list[int]:
    """For each expected call, a bit mask of the actual calls that match it."""

    def traits(name: str, values: dict[JsonPath, object]) -> Iterator[object]:
        yield name
        if values and (rule := rules[name]).mode != "ignored":
            kept = rule.kept(values)
            yield from kept.items()
            yield from [len(kept)] * (rule.mode == "exact")

    having: dict[object, int] = defaultdict(int)
    for at, call in enumerate(made):
        for trait in traits(call.call.name, call.values):
            having[trait] |= 1 << at
    masks = []
    for wanted in expected:
        masks.append(-1)
        for trait in traits(wanted.name, wanted.values):
            masks[-1] &= having[trait]
    return masks


def _in_batches(fits: Sequence[int], made: Sequence[ActualCall]) -> dict[int, int]:
    """Matches calls in order, but lets calls that were made in parallel match in any order."""
    pairs: dict[int, int] = {}
    for _, calls in groupby(range(len(made)), lambda at: made[at].batch):
        batch, done = list(calls), len(pairs)
        rows = [mask >> batch[0] & (1 << len(batch)) - 1 for mask in fits[done : done + len(batch)]]
        pairs |= {done + row: batch[at] for row, at in _longest_start(rows, len(batch)).items()}
    if len(pairs) == len(fits):
        return pairs
    # The run fails. What is left is to blame as few calls as possible.
    meets = {at: row for row, at in _in_any_order(fits, len(made)).items()}
    order = sorted(range(len(made)), key=lambda at: (made[at].batch, meets.get(at, 0)))
    sorted_fits = [sum((mask >> at & 1) << place for place, at in enumerate(order)) for mask in fits]
    return {row: order[place] for row, place in _in_order(sorted_fits, len(made)).items()}


def _longest_start(fits: Sequence[int], count: int) -> dict[int, int]:
    """Matches the longest prefix of the expected calls that can be matched in full."""
    lengths = range(1, len(fits) + 1)
    most = bisect_left(lengths, True, key=lambda length: len(_in_any_order(fits[:length], count)) < length)
    return _in_any_order(fits[:most], count)


def _in_any_order(fits: Sequence[int], count: int) -> dict[int, int]:
    """A maximum matching. Taking the first call that fits could use up the only one that fits another."""
    pairs, taken = {}, 0
    for row, mask in enumerate(fits):
        if free := mask & ~taken:
            first = free & -free
            pairs[row], taken = first.bit_length() - 1, taken | first
    # Mostly that leaves no call out, which saves importing SciPy.
    if len(pairs) == sum(map(bool, fits)):
        return pairs
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    graph = csr_array([[bool(mask >> at & 1) for at in range(count)] for mask in fits])
    return {row: int(at) for row, at in enumerate(maximum_bipartite_matching(graph, "column")) if at >= 0}


def _in_order(fits: Sequence[int], count: int) -> dict[int, int]:
    """A longest common subsequence. `best[row][at]` is its length from those two places on."""
    best = [[0] * (count + 1) for _ in range(len(fits) + 1)]
    for row in reversed(range(len(fits))):
        here, below = best[row], best[row + 1]
        for at in reversed(range(count)):
            here[at] = below[at + 1] + 1 if fits[row] >> at & 1 else max(here[at + 1], below[at])
    pairs, row, at = {}, 0, 0
    while best[row][at]:
        if fits[row] >> at & 1:
            pairs[row] = at
            row, at = row + 1, at + 1
        elif best[row + 1][at] >= best[row][at + 1]:
            row += 1
        else:
            at += 1
    return pairs


def _differences(wanted: ExpectedCall, call: ActualCall, rule: ArgumentRule) -> str:
    def said(values: dict[JsonPath, object], path: JsonPath) -> str:
        if path not in values:
            return "absent"
        return value.words if isinstance(value := values[path], Shape) else brief(as_json(value))

    ours, theirs, absent = rule.kept(wanted.values), rule.kept(call.values), object()
    paths = ours | theirs if rule.mode == "exact" else ours
    differing = dict.fromkeys(path for path in paths if ours.get(path, absent) != theirs.get(path, absent))
    outermost = [path for path in differing if not path or path[:-1] not in differing]
    told = [
        f"{format_path(path)} is {said(theirs, path)} and should be {said(ours, path)}"
        for path in outermost[:_MOST_DIFFERENCES]
    ]
    more = len(outermost) - len(told)
    return ", ".join(told) + f", and {more} more differ" * bool(more)
