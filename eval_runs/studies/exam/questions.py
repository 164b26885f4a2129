"""Builds the exam's pairs from the user's rows."""

import heapq
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from amicus.analysis.exam import easy_and_hard, win_rates
from amicus.analysis.resamples import Floats
from amicus.errors import InputError
from amicus.eval_runs.datasets.loader import Source, named_records, origin_of, to_row
from amicus.field_types import Output
from amicus.item import Item, Row, digest
from amicus.item_files import Origin
from amicus.pair import Pair

# No other field is read from a row, but for its own criteria, so labels cannot reach the exam.
_SHARED = {"input", "context", "reference", "group"}
_READ = _SHARED | {"id", "output", "output_a", "output_b", "system", "system_a", "system_b"}
_OTHER = "[other]"

R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class ExamSample:
    """The pairs drawn for the exam. `pointwise` is true if the rows were single items, scored one by one."""

    pairs: list[Pair]
    pointwise: bool


@dataclass(frozen=True)
class Questions:
    """The pairs for the tests of pertinence and self-confidence.

    In `pertinence`, answer `a` is the right one. `easy_from` says whether the easy pairs come from systems of
    different strength, or were made by damaging an answer.
    """

    pertinence: list[Pair]
    easy: list[Pair]
    hard: list[Pair]
    easy_from: str


def draw(source: Source, size: int, kept: Collection[str] = ()) -> ExamSample:
    """Draws up to `size` pairs from the rows.

    They are chosen by a hash of their text, so a larger sample contains a smaller one and can resume its
    runs. The fields in `kept` stay with a row's input, whichever output it is paired with.
    """
    pairs, groups = list[Pair](), defaultdict[str, list[Item]](list)
    origin = origin_of(source)
    for number, (where, record) in enumerate(named_records(source), 1):
        fields = dict(record) if isinstance(record, Row) else record
        if isinstance(fields, Mapping):
            fields = {name: value for name, value in fields.items() if name in (*_READ, *kept, "files")}
        if pairs or (not groups and isinstance(fields, dict) and fields.keys() & {"output_a", "output_b"}):
            row = _with_source(to_row(fields, Pair, where, number), record, origin)
            pairs.append(_pair(row, row.output_a, row.output_b, row.system_a, row.system_b))
        else:
            item = _with_source(to_row(fields, Item, where, number), record, origin)
            groups[item.group_key].append(item)
    found = pairs or itertools.chain(_pairs_within_groups(groups), _pairs_across_groups(groups))
    distinct = (pair for pair in found if pair.output_a != pair.output_b)
    drawn = heapq.nsmallest(size, {pair.id: pair for pair in distinct}.values(), key=lambda p: p.id or "")
    if not drawn:
        raise InputError("The exam needs rows with at least two different outputs to compare.")
    return ExamSample(drawn, pointwise=not pairs)


def _with_source(row: R, record: object, origin: Origin | None) -> R:
    return row.with_files_of(record) if isinstance(record, Row) else row.with_origin(origin)


def questions(pairs: Sequence[Pair], won: Floats) -> Questions:
    """Builds the pertinence, easy and hard pairs.

    `won` is the share of the candidates' votes for `a` in each pair. It is used to estimate which systems are
    strong.
    """
    rates = win_rates([(pair.system_a, pair.system_b) for pair in pairs], won)
    gaps = {
        index: rates[pair.system_a] - rates[pair.system_b]
        for index, pair in enumerate(pairs)
        if pair.system_a in rates and pair.system_b in rates
    }
    # Each pair with its stronger answer first.
    ranked = [
        _pair(p, p.output_a, p.output_b)
        if (gaps.get(index) or won[index] - 0.5) >= 0 or has_two_inputs(p)
        else _pair(p, p.output_b, p.output_a)
        for index, p in enumerate(pairs)
    ]
    pertinence = list(_pertinence_pairs(ranked, [has_two_inputs(pair) for pair in pairs]))
    if split := easy_and_hard({index: abs(gap) for index, gap in gaps.items()}):
        easy, hard = ([pairs[index] for index in indices] for indices in split)
        return Questions(pertinence, easy, hard, "systems")
    damaged = [_pair(pair, pair.output_a, _damage(pair.side("a").output_text)) for pair in ranked]
    return Questions(pertinence, [p for p in damaged if p.output_a != p.output_b], list(pairs), "damage")


def sides(pair: Pair) -> tuple[Item, Item]:
    """Returns a pair's two answers as items, each with its own input."""
    shared = _input_fields(pair)
    other = (pair.model_extra or {}).get(_OTHER, shared)
    a, b = Item(**shared, output=pair.output_a), Item(**other, output=pair.output_b)
    # The second answer may be another row's, whose own paths are then checked.
    return a.with_files_of(pair), b.with_files_of(pair) if other is shared else b.with_origin(pair.origin)


def has_two_inputs(pair: Pair) -> bool:
    """Whether a pair's answers are to different inputs, so that only their scores can be compared."""
    return _OTHER in (pair.model_extra or {})


def name_of(row: Row) -> str:
    """Returns an id for the row, from its text and its own criteria."""
    own = _criteria_fields(row)
    return (digest(row.fingerprint(), own) if own else row.fingerprint())[:12]


def _criteria_fields(row: Row) -> dict[str, Any]:
    return {name: value for name, value in (row.model_extra or {}).items() if name not in {*_READ, _OTHER}}


def _input_fields(row: Row) -> dict[str, Any]:
    return row.model_dump(include=_SHARED) | _criteria_fields(row)


def _pair(row: Row, a: Output, b: Output, system_a: str | None = None, system_b: str | None = None) -> Pair:
    pair = Pair(**_input_fields(row), output_a=a, output_b=b, system_a=system_a, system_b=system_b)
    return pair.model_copy(update={"id": name_of(pair)}).with_files_of(row)


def _pairs_within_groups(groups: Mapping[str, Sequence[Item]]) -> Iterator[Pair]:
    """Pairs neighbours in each shuffled group, since the number of all pairs is quadratic."""
    for items in groups.values():
        for a, b in itertools.pairwise(sorted(items, key=Item.fingerprint)):
            yield _joined(a, b)


def _pairs_across_groups(groups: Mapping[str, Sequence[Item]]) -> Iterator[Pair]:
    """Pairs up the items that are alone in their groups."""
    alone = sorted((items[0] for items in groups.values() if len(items) == 1), key=Item.fingerprint)
    return map(_joined, alone[::2], alone[1::2])


def _joined(a: Item, b: Item) -> Pair:
    pair = _pair(a, a.output, b.output, a.system, b.system)
    asked_a, asked_b = ((item.input, item.context, item.reference, _criteria_fields(item)) for item in (a, b))
    return pair if asked_a == asked_b else pair.model_copy(update={_OTHER: _input_fields(b)})


def _pertinence_pairs(ranked: Sequence[Pair], only_a: Sequence[bool]) -> Iterator[Pair]:
    """Pairs each input's weaker answer with the stronger answer to the most similar other input."""
    asked = ["\n".join([pair.input_text, *pair.texts("context")]).casefold().strip() for pair in ranked]
    words = [set(re.findall(r"\w+", text)) for text in asked]
    counts = Counter(word for bag in words for word in bag)
    rarity = {word: math.log(1 + len(words) / count) for word, count in counts.items()}
    sizes = [math.sqrt(math.fsum(rarity[word] for word in bag)) or 1 for bag in words]
    for index, pair in enumerate(ranked):
        similarity = {
            n: math.fsum(rarity[word] for word in words[index] & words[n]) / sizes[n]
            for n, other in enumerate(ranked)
            if asked[n] != asked[index]
            and other.group_key != pair.group_key
            and other.output_a not in (pair.output_a, pair.output_b)
        }
        if asked[index] and similarity:
            nearest = ranked[max(similarity, key=similarity.__getitem__)]
            yield _pair(pair, pair.output_a if only_a[index] else pair.output_b, nearest.output_a)


def _damage(text: str) -> str:
    """Keeps half of the words, shuffled. For a very short text, or one without spaces, it uses characters."""
    parts, between = (words, " ") if len(words := text.split()) > 3 else (list(text), "")
    order = sorted(range(len(parts)), key=lambda index: digest(text, index))
    return between.join(parts[index] for index in order[: len(parts) // 2])
