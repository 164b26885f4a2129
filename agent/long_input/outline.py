"""Builds the outline of a long item, in which each section has a line or is part of a summarized range."""

from collections.abc import Collection, Iterator, Mapping
from itertools import groupby

from amicus.agent.long_input.excerpts import Excerpt, fair_share, folded, line, quote
from amicus.agent.long_input.search_index import SearchIndex
from amicus.agent.long_input.sections import Section

# In tokens: a line's overhead, a summarized range, a brief line, and the line of a notable section.
_OVERHEAD, _FOLD, _BRIEF, _NOTABLE = 18, 35, 30, 90
_MOST_FOLDS = 12


def outline(index: SearchIndex, suspects: Collection[int], budget: int) -> Excerpt | None:
    """Returns an outline within a budget of tokens, or None if none fits.

    `suspects` are the steps at which tools found faults.
    """
    new = {section: values for section in index.sections if (values := index.new_values(section))}
    # In order of importance and then of position, since the judge is asked for the first wrong step.
    notable = [
        *(s for s in index.sections if s.kind == "step" and s.number in suspects),
        *_interleaved([s for s in index.sections if s.failed], list(new)),
        *(s for s in index.sections if s.role in ("system", "user") or s.kind in ("tool_list", "reference")),
    ]
    for share in range(10, 0, -1):
        excerpt = _within(index, list(dict.fromkeys(notable)), new, budget * share // 10)
        if excerpt.tokens <= budget:
            return excerpt
    return None


def _interleaved(one: list[Section], other: list[Section]) -> Iterator[Section]:
    for at in range(max(len(one), len(other))):
        yield from one[at : at + 1] + other[at : at + 1]


def _within(
    index: SearchIndex, notable: list[Section], new: Mapping[Section, list[str]], budget: int
) -> Excerpt:
    """Spends the budget on the key sections, then on their sources and the notable ones, then on the rest."""
    keys = [section for section in index.sections if section.is_key]
    others = [section for section in index.sections if not section.is_key]
    quotes = [(key, piece, quote(piece)) for key in keys for piece in index.sources(key)]
    wanted = sum(section.tokens + _OVERHEAD for section in others) + sum(
        excerpt.tokens for *_, excerpt in quotes
    )
    most = fair_share(
        (key.tokens for key in keys), budget - min(wanted, budget * 3 // 10) - _OVERHEAD * len(keys)
    )
    lines = {key: line(key, most, new.get(key, ())) for key in keys}
    left = budget - sum(excerpt.tokens for excerpt in lines.values())

    # In an agent's run, notable steps matter more, since reading a range of steps shows these quotes too.
    for_quotes = left * (1 if any(section.kind == "step" for section in others) else 3) // 4
    for key, piece, quoted in quotes:
        is_shown = piece.section.is_key and piece.section.tokens <= most
        if not is_shown and quoted.tokens <= for_quotes:
            lines[key] = Excerpt.joined([lines[key], quoted])
            for_quotes, left = for_quotes - quoted.tokens, left - quoted.tokens

    for section in notable:
        if section not in lines:
            excerpt = line(section, _NOTABLE, new.get(section, ()))
            if excerpt.tokens + 4 * _FOLD > left:
                break
            lines[section], left = excerpt, left - excerpt.tokens - _FOLD

    rest = [section for section in others if section not in lines]
    each = fair_share((section.tokens for section in rest), left - _OVERHEAD * len(rest))
    if each >= _BRIEF:
        lines |= {section: line(section, each, new.get(section, ())) for section in rest}
    span = len(rest) // max(min(left // _FOLD, _MOST_FOLDS), 1) + 1
    excerpts: list[Excerpt] = []
    for (has_line, _), group in groupby(index.sections, lambda s: (s in lines, s.kind)):
        run = list(group)
        if has_line:
            excerpts += [lines[section] for section in run]
        else:
            excerpts += [folded(run[at : at + span]) for at in range(0, len(run), span)]
    return Excerpt.joined(excerpts)
