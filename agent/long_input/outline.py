"""An outline of a given size, in which every section has a line or lies in a folded range."""

from collections.abc import Collection, Iterator, Mapping
from itertools import groupby

from amicus.agent.long_input.excerpts import Excerpt, fair_share, folded, line, quote
from amicus.agent.long_input.search_index import SearchIndex
from amicus.agent.long_input.sections import Section

# In tokens: what a line costs beside its text, a folded range, a brief line, and one with a sign.
_FRAME, _FOLD, _BRIEF, _SIGN = 18, 35, 30, 90
_MOST_FOLDS = 12


def outline(index: SearchIndex, suspects: Collection[int], room: int) -> Excerpt | None:
    """None if not even the barest fits. `suspects` are the steps at which tools found faults."""
    new = {section: values for section in index.sections if (values := index.new_values(section))}
    # In order of worth, and then of place, since it is the first wrong step that is asked for.
    signs = [
        *(s for s in index.sections if s.kind == "step" and s.number in suspects),
        *_in_turn([s for s in index.sections if s.failed], list(new)),
        *(s for s in index.sections if s.role in ("system", "user") or s.kind in ("tool_list", "reference")),
    ]
    for share in range(10, 0, -1):
        view = _within(index, list(dict.fromkeys(signs)), new, room * share // 10)
        if view.tokens <= room:
            return view
    return None


def _in_turn(one: list[Section], other: list[Section]) -> Iterator[Section]:
    for at in range(max(len(one), len(other))):
        yield from one[at : at + 1] + other[at : at + 1]


def _within(index: SearchIndex, signs: list[Section], new: Mapping[Section, list[str]], room: int) -> Excerpt:
    """The key sections get most of the room, then their sources and the signs, and then all else."""
    keys = [section for section in index.sections if section.is_key]
    others = [section for section in index.sections if not section.is_key]
    quotes = [(key, piece, quote(piece)) for key in keys for piece in index.sources(key)]
    wanted = sum(section.tokens + _FRAME for section in others) + sum(view.tokens for *_, view in quotes)
    most = fair_share((key.tokens for key in keys), room - min(wanted, room * 3 // 10) - _FRAME * len(keys))
    lines = {key: line(key, most, new.get(key, ())) for key in keys}
    left = room - sum(view.tokens for view in lines.values())

    # In a run, the room is better spent on signs, since a stretch has these quotes too.
    for_quotes = left * (1 if any(section.kind == "step" for section in others) else 3) // 4
    for key, piece, quoted in quotes:
        is_shown = piece.section.is_key and piece.section.tokens <= most
        if not is_shown and quoted.tokens <= for_quotes:
            lines[key] = Excerpt.joined([lines[key], quoted])
            for_quotes, left = for_quotes - quoted.tokens, left - quoted.tokens

    for section in signs:
        if section not in lines:
            view = line(section, _SIGN, new.get(section, ()))
            if view.tokens + 4 * _FOLD > left:
                break
            lines[section], left = view, left - view.tokens - _FOLD

    rest = [section for section in others if section not in lines]
    each = fair_share((section.tokens for section in rest), left - _FRAME * len(rest))
    if each >= _BRIEF:
        lines |= {section: line(section, each, new.get(section, ())) for section in rest}
    span = len(rest) // max(min(left // _FOLD, _MOST_FOLDS), 1) + 1
    views: list[Excerpt] = []
    for (has_line, _), group in groupby(index.sections, lambda s: (s in lines, s.kind)):
        run = list(group)
        if has_line:
            views += [lines[section] for section in run]
        else:
            views += [folded(run[at : at + span]) for at in range(0, len(run), span)]
    return Excerpt.joined(views)
