"""Sections as lines of a given size, each of which says what it leaves out.

Only these functions begin a line: the item's own line breaks are written as ⏎, so its text cannot pass
for another step.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from amicus.agent.long_input.sections import Section, SectionSpan, tokens

_WORTH_A_TAIL = 100
_NAMED = 4


@dataclass
class Excerpt:
    """Text for the judge, and the parts of the item that it shows."""

    text: str = ""
    shown: list[SectionSpan] = field(default_factory=list)

    @property
    def tokens(self) -> int:
        return tokens(self.text) + 1

    @classmethod
    def joined(cls, views: Iterable["Excerpt"]) -> "Excerpt":
        kept = [view for view in views if view.text]
        return cls("\n".join(view.text for view in kept), [part for view in kept for part in view.shown])


def one_line(text: str) -> str:
    return "⏎".join(text.splitlines())


def kept_of(text: str, room: int, whole: int) -> tuple[int, int]:
    """How many characters of its start and of its end fit the room. `whole` is all of it, in tokens."""
    if whole <= room:
        return len(text), 0
    kept = len(text) * max(room, 0) // whole
    while True:
        tail = kept // 4 if room >= _WORTH_A_TAIL else 0
        if not kept or tokens(text[: kept - tail] + text[len(text) - tail :]) <= room:
            return kept - tail, tail
        kept = kept * 4 // 5


def abridged(text: str, room: int) -> str:
    return _around_gap(text, *kept_of(text, room, tokens(text)))


def line(section: Section, room: int, new_values: Sequence[str] = ()) -> Excerpt:
    """The section with about `room` tokens of its text."""
    head, tail = kept_of(section.text, room, section.tokens)
    size, role = len(section.text), f" {section.role[:40]}" if section.role else ""
    text = one_line(f"[{section.name}]{role}: {_around_gap(section.text, head, tail)}")
    if new_values:
        text += f"\n  ! in nothing that it was given: {_some([value[:40] for value in new_values])}"
    return Excerpt(text, [SectionSpan(section, 0, head), SectionSpan(section, size - tail, size)])


def quote(piece: SectionSpan, lead: str = "  > from ", page: str = "") -> Excerpt:
    return Excerpt(f"{lead}{piece.section.name}{page}: {one_line(piece.text.strip())}", [piece])


def folded(sections: Sequence[Section]) -> Excerpt:
    """One line for neighbours of one kind."""
    first, last = sections[0], sections[-1]
    calls = Counter(name[:40] for section in sections for name in section.calls)
    facts = [f"{sum(section.tokens for section in sections):,} tokens not shown"]
    facts += [f"calls {_some([f'{name} x{n}' for name, n in calls.most_common()])}"] * bool(calls)
    facts += [f"{failed} failed"] if (failed := sum(section.failed for section in sections)) else []
    return Excerpt(one_line(f"[{first.name}{f'-{last.number}' * (last is not first)}] ({'; '.join(facts)})"))


def ranges(numbers: Iterable[int], gap: int = 1) -> str:
    """As "1-4, 9". Numbers that are at most `gap` apart count as neighbours."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and number - runs[-1][-1] <= gap:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return _some(["-".join(map(str, run)) for run in runs], 12)


def by_kind(sections: Iterable[Section]) -> dict[str, list[Section]]:
    return {kind: list(group) for kind, group in groupby(sections, lambda section: section.kind)}


def fair_share(sizes: Iterable[int], room: int) -> int:
    """The most that each may have, if the small ones stay whole and the large ones share the rest."""
    ordered = sorted(sizes)
    for done, size in enumerate(ordered):
        if size * (len(ordered) - done) > room:
            return max(room, 0) // (len(ordered) - done)
        room -= size
    return max(ordered, default=0)


def _around_gap(text: str, head: int, tail: int) -> str:
    if not (gap := len(text) - head - tail):
        return text
    return f"{text[:head]}…[{gap:,} characters left out]{text[len(text) - tail :]}"


def _some(names: Sequence[str], most: int = _NAMED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
