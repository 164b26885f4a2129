"""A word index of an item, for the judge's searches and to find the source of each statement."""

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
_CALL_SYNTAX = re.compile(r"\[calls [\w.-]{1,100}\(|\(call \d+\)")
_DIGIT = re.compile(r"\d")
# These bound the work for one statement and one step, whatever the item's size.
_MAX_POSTINGS, _MAX_STATEMENTS = 40, 60

# For each word, the numbers of the chunks that hold it, in order.
Postings = dict[str, list[int]]


def words(text: str) -> list[str]:
    """Returns the distinct words of a text, in order. 1,250.50 and 1250.5 are the same word."""
    found = _WORD.findall(text.lower())
    plain = (word.rstrip("0").rstrip(".") if "." in word else word for word in found)
    return list(dict.fromkeys(word.replace(",", "") for word in plain))


class SearchIndex:
    """An inverted index of an item's sections. Time and memory are linear in the item's size."""

    def __init__(self, sections: Sequence[Section]) -> None:
        self.sections = sections
        self._pieces: list[SectionSpan] = []
        self._starts: dict[Section, int] = {}
        self._written: Postings = defaultdict(list)
        self._conversation: Postings = defaultdict(list)
        self._looked_up: Postings = defaultdict(list)
        for section in sections:
            self._starts[section] = len(self._pieces)
            places = (
                self._written
                if section.is_graded
                else self._conversation
                if section.is_said
                else self._looked_up
            )
            for piece in section.pieces:
                for word in words(piece.text):
                    places[word].append(len(self._pieces))
                self._pieces.append(piece)

    def exactly(self, text: str) -> list[SectionSpan]:
        """Returns the chunks that hold this text, ignoring case, in the item's order."""
        pattern, hits = re.compile(re.escape(text), re.IGNORECASE), []
        for section in self.sections:
            at = 0
            while match := pattern.search(section.text, at):
                piece = section.pieces[bisect_right(section.pieces, match.start(), key=lambda p: p.start) - 1]
                hits.append(SectionSpan(section, piece.start, at := max(piece.end, match.end())))
        return hits

    def roughly(self, text: str) -> list[SectionSpan]:
        """Returns the chunks that share words with this text, best first."""
        scores: dict[int, float] = defaultdict(float)
        for word in words(text)[:_MAX_STATEMENTS]:
            idf = self._idf(word)
            for places in self._written, self._conversation, self._looked_up:
                for place in places.get(word, ()):
                    scores[place] += idf
        return [self._pieces[place] for place in sorted(scores, key=lambda place: (-scores[place], place))]

    def sources(self, section: Section) -> list[SectionSpan]:
        """Returns the earlier chunks that best match each statement of a section, best matches first.

        The conversation is searched separately, or a request that names a record would hide the record.
        """
        if not section.is_graded:
            return []
        start, found = self._starts[section], []
        for match in islice(_STATEMENT.finditer(_CALL_SYNTAX.sub(" ", section.text)), _MAX_STATEMENTS):
            wanted = words(match[0])
            said = islice(self._closest(wanted, self._conversation, start), 1)
            found.append([*self._closest(wanted, self._looked_up, start), *said])
        places = [each[rank] for rank in range(3) for each in found if len(each) > rank]
        return [self._pieces[place] for place in dict.fromkeys(places)]

    def new_values(self, section: Section) -> list[str]:
        """Returns the numbers and codes in the writer's text that it was not given before."""
        if not section.is_graded:
            return []
        values, start = filter(_is_value, words(_CALL_SYNTAX.sub(" ", section.text))), self._starts[section]
        given = self._conversation, self._looked_up
        return [value for value in values if all(each.get(value, [start])[0] >= start for each in given)]

    def _closest(self, wanted: Iterable[str], among: Postings, before: int) -> Iterator[int]:
        """Yields the best chunk, then one for the values that it lacks, which may be another record's."""
        latest, weights = {}, {}
        for word in wanted:
            places = among.get(word, [])
            if end := bisect_left(places, before):
                latest[word] = places[max(end - _MAX_POSTINGS, 0) : end]
                weights[word] = self._idf(word) ** 2 * (2 if _is_value(word) else 1)
        for _ in range(2):
            scores: dict[int, float] = defaultdict(float)
            for word, places in latest.items():
                for place in places:
                    scores[place] += weights[word]
            # Less than one rare word in common is chance.
            if (top := max(scores.values(), default=0)) < math.log(1 + len(self._pieces) / 3) ** 2:
                return
            # Among near ties, the latest chunk has the most recent state.
            best = max(place for place, score in scores.items() if score >= 0.9 * top)
            yield best
            latest = {w: places for w, places in latest.items() if _is_value(w) and best not in places}

    def _idf(self, word: str) -> float:
        holders = len(self._conversation.get(word, ())) + len(self._looked_up.get(word, ()))
        return math.log(1 + len(self._pieces) / max(holders, 1))


def _is_value(word: str) -> bool:
    return len(word) > 2 and _DIGIT.search(word) is not None
