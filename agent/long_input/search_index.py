"""Finds text in an item: what the judge searches for, and what each of the writer's statements rests on."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from amicus.agent.long_input.sections import Section, SectionSpan

_WORD = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+\.\d+|[\u2e80-\ud7ff]|[^\W_\u2e80-\ud7ff]+")
_STATEMENT = re.compile(r"(?:[^\n.!?。]|[.!?](?!\s)){1,400}")
# What the transcript puts around a call's arguments.
_FRAME = re.compile(r"\[calls [\w.-]{1,100}\(|\(call \d+\)")
_DIGIT = re.compile(r"\d")
# These bound the work for one statement and one step, whatever the item's size.
_LATEST, _STATEMENTS = 40, 60

# For each word, the numbers of the pieces that hold it, in order.
Places = dict[str, list[int]]


def words(text: str) -> list[str]:
    """Each once, in order. 1,250.50 and 1250.5 are the same word."""
    found = _WORD.findall(text.lower())
    plain = (word.rstrip("0").rstrip(".") if "." in word else word for word in found)
    return list(dict.fromkeys(word.replace(",", "") for word in plain))


class SearchIndex:
    """Built once for an item, in time and memory that grow in step with its size."""

    def __init__(self, sections: Sequence[Section]) -> None:
        self.sections = sections
        self._pieces: list[SectionSpan] = []
        self._starts: dict[Section, int] = {}
        self._written: Places = defaultdict(list)
        self._said: Places = defaultdict(list)
        self._looked_up: Places = defaultdict(list)
        for section in sections:
            self._starts[section] = len(self._pieces)
            places = (
                self._written if section.is_graded else self._said if section.is_said else self._looked_up
            )
            for piece in section.pieces:
                for word in words(piece.text):
                    places[word].append(len(self._pieces))
                self._pieces.append(piece)

    def exactly(self, text: str) -> list[SectionSpan]:
        """The pieces that hold this text, in any case, in the item's order."""
        pattern, hits = re.compile(re.escape(text), re.IGNORECASE), []
        for section in self.sections:
            at = 0
            while match := pattern.search(section.text, at):
                piece = section.pieces[bisect_right(section.pieces, match.start(), key=lambda p: p.start) - 1]
                hits.append(SectionSpan(section, piece.start, at := max(piece.end, match.end())))
        return hits

    def roughly(self, text: str) -> list[SectionSpan]:
        """The pieces that share its words, best first."""
        scores: dict[int, float] = defaultdict(float)
        for word in words(text)[:_STATEMENTS]:
            rarity = self._rarity(word)
            for places in self._written, self._said, self._looked_up:
                for place in places.get(word, ()):
                    scores[place] += rarity
        return [self._pieces[place] for place in sorted(scores, key=lambda place: (-scores[place], place))]

    def sources(self, section: Section) -> list[SectionSpan]:
        """For each statement, the closest text that the writer had before it. Each one's best come first.

        What was said is searched apart, or a request that names a record would hide the record.
        """
        if not section.is_graded:
            return []
        start, found = self._starts[section], []
        for match in islice(_STATEMENT.finditer(_FRAME.sub(" ", section.text)), _STATEMENTS):
            wanted = words(match[0])
            said = islice(self._closest(wanted, self._said, start), 1)
            found.append([*self._closest(wanted, self._looked_up, start), *said])
        places = [each[rank] for rank in range(3) for each in found if len(each) > rank]
        return [self._pieces[place] for place in dict.fromkeys(places)]

    def new_values(self, section: Section) -> list[str]:
        """The numbers and codes in the writer's text that it was not given before."""
        if not section.is_graded:
            return []
        values, start = filter(_is_value, words(_FRAME.sub(" ", section.text))), self._starts[section]
        given = self._said, self._looked_up
        return [value for value in values if all(each.get(value, [start])[0] >= start for each in given)]

    def _closest(self, wanted: Iterable[str], among: Places, before: int) -> Iterator[int]:
        """The best piece, and then one for the values that it lacks, since they may be another record's."""
        latest, weights = {}, {}
        for word in wanted:
            places = among.get(word, [])
            if end := bisect_left(places, before):
                latest[word] = places[max(end - _LATEST, 0) : end]
                weights[word] = self._rarity(word) ** 2 * (2 if _is_value(word) else 1)
        for _ in range(2):
            scores: dict[int, float] = defaultdict(float)
            for word, places in latest.items():
                for place in places:
                    scores[place] += weights[word]
            # Less than one rare word in common is chance.
            if (top := max(scores.values(), default=0)) < math.log(1 + len(self._pieces) / 3) ** 2:
                return
            # Of those that are about as close, the latest tells how things stood.
            best = max(place for place, score in scores.items() if score >= 0.9 * top)
            yield best
            latest = {w: places for w, places in latest.items() if _is_value(w) and best not in places}

    def _rarity(self, word: str) -> float:
        holders = len(self._said.get(word, ())) + len(self._looked_up.get(word, ()))
        return math.log(1 + len(self._pieces) / max(holders, 1))


def _is_value(word: str) -> bool:
    return len(word) > 2 and _DIGIT.search(word) is not None
