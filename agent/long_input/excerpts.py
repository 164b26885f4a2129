"""Renders sections as lines of a limited size, each of which says what it leaves out.

The item's own line breaks are written as ⏎, so that its text cannot pass for another step's line.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from amicus.agent.long_input.sections import Section, SectionSpan, tokens

_MIN_TOKENS_FOR_TAIL = 100
_MAX_NAMES = 4


@dataclass
class Excerpt:
    """Text for the judge, and the parts of the item that it shows."""

    text: str = ""
    shown: list[SectionSpan] = field(default_factory=list)

    @property
    def tokens(self) -> int:
        """Its estimated size, with a line break."""
        return tokens(self.text) + 1

    @classmethod
    def joined(cls, excerpts: Iterable["Excerpt"]) -> "Excerpt":
        """Joins the excerpts that are not empty, one to a line."""
        kept = [excerpt for excerpt in excerpts if excerpt.text]
        return cls(
            "\n".join(excerpt.text for excerpt in kept), [part for excerpt in kept for part in excerpt.shown]
        )


def one_line(text: str) -> str:
    """Replaces line breaks by ⏎."""
    return "⏎".join(text.splitlines())


def _head_and_tail(text: str, budget: int, whole: int) -> tuple[int, int]:
    """Returns how many characters of the start and the end fit the budget. `whole` is the text's tokens."""
    if whole <= budget:
        return len(text), 0
    kept = len(text) * max(budget, 0) // whole
    while True:
        tail = kept // 4 if budget >= _MIN_TOKENS_FOR_TAIL else 0
        if not kept or tokens(text[: kept - tail] + text[len(text) - tail :]) <= budget:
            return kept - tail, tail
        kept = kept * 4 // 5


def abridged(text: str, budget: int) -> str:
    """Shortens a text to a budget of tokens, and says how much is left out."""
    return _around_gap(text, *_head_and_tail(text, budget, tokens(text)))


def line(section: Section, budget: int, new_values: Sequence[str] = ()) -> Excerpt:
    """Renders a section as one line with about `budget` tokens of its text."""
    head, tail = _head_and_tail(section.text, budget, section.tokens)
    size, role = len(section.text), f" {section.role[:40]}" if section.role else ""
    text = one_line(f"[{section.name}]{role}: {_around_gap(section.text, head, tail)}")
    if new_values:
        text += f"\n  ! in nothing that it was given: {_first_few([value[:40] for value in new_values])}"
    return Excerpt(text, [SectionSpan(section, 0, head), SectionSpan(section, size - tail, size)])


def quote(piece: SectionSpan, lead: str = "  > from ", page: str = "") -> Excerpt:
    """Renders a chunk with the name of its section."""
    return Excerpt(f"{lead}{piece.section.name}{page}: {one_line(piece.text.strip())}", [piece])


def folded(sections: Sequence[Section]) -> Excerpt:
    """Summarizes consecutive sections of one kind in a line, without their text."""
    first, last = sections[0], sections[-1]
    calls = Counter(name[:40] for section in sections for name in section.calls)
    facts = [f"{sum(section.tokens for section in sections):,} tokens not shown"]
    facts += [f"calls {_first_few([f'{name} x{n}' for name, n in calls.most_common()])}"] * bool(calls)
    facts += [f"{failed} failed"] if (failed := sum(section.failed for section in sections)) else []
    return Excerpt(one_line(f"[{first.name}{f'-{last.number}' * (last is not first)}] ({'; '.join(facts)})"))


def ranges(numbers: Iterable[int], gap: int = 1) -> str:
    """Formats numbers as "1-4, 9". Numbers that are at most `gap` apart share a range."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and number - runs[-1][-1] <= gap:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return _first_few(["-".join(map(str, run)) for run in runs], 12)


def by_kind(sections: Iterable[Section]) -> dict[str, list[Section]]:
    """Groups consecutive sections by their kind."""
    return {kind: list(group) for kind, group in groupby(sections, lambda section: section.kind)}


def fair_share(sizes: Iterable[int], budget: int) -> int:
    """Returns the largest size at which to cap each part so that all of them fit the budget."""
    ordered = sorted(sizes)
    for done, size in enumerate(ordered):
        if size * (len(ordered) - done) > budget:
            return max(budget, 0) // (len(ordered) - done)
        budget -= size
    return max(ordered, default=0)


def _around_gap(text: str, head: int, tail: int) -> str:
    if not (gap := len(text) - head - tail):
        return text
    return f"{text[:head]}…[{gap:,} characters left out]{text[len(text) - tail :]}"


def _first_few(names: Sequence[str], most: int = _MAX_NAMES) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
