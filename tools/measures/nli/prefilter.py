"""How far a claim's wording departs from its source, and which claims that leaves for the NLI model.

The model takes nearly all of the time, and in a long answer most sentences stay close to the source.
"""

from collections.abc import Sequence

from amicus.evidence import Span
from amicus.tools.measures.nli.inference import nearest, word_overlap
from amicus.tools.text.claims import Claim
from amicus.tools.text.segments import count_words, ngrams, passage_for, words
from amicus.tools.text.source_index import content_words, index_source
from amicus.tools.text.user_turns import topics

# The model learned on premises of a few sentences, and within that length its rejections can be trusted.
_SHORT_SOURCE = 120
_ALIKE = 2 / 3
# In words of premises and claims: enough for two reworded sentences, or four copied ones.
_BUDGET = 450
# A sum of the three shares, each from 0 to 1.
_FAR = 1.6


class SourceWords:
    """Compares claims with the wording of a source, and of the question that the user `asked`."""

    def __init__(self, source: Sequence[Span], asked: str = "") -> None:
        self.source, self.text = source, "\n".join(sentence.text for sentence in source)
        self.is_short = count_words(self.text) <= _SHORT_SOURCE
        self._known, self._asked = index_source(self.text), index_source(asked)
        subjects = "\n".join(topics(asked))
        self._subject = set(content_words(subjects))
        self._pairs = set(ngrams(content_words(f"{subjects}\n{self.text}"), 2))
        self._sentences = [self._subject, *(set(content_words(sentence.text)) for sentence in source)]

    def features(self, clause: Claim) -> dict[str, float]:
        """Features of a clause: its shares of new words, new word pairs and words not in one sentence."""
        said = clause.bare[clause.label :]
        stems = content_words(said)
        distinct = set(stems)
        return {
            "new_words": len(set(self._known.new_words(said)) - self._subject) / (len(stems) + 1),
            "new_pairs": sum(pair not in self._pairs for pair in ngrams(stems, 2)) / (len(stems) + 1),
            "scattered": min(len(distinct - sentence) for sentence in self._sentences) / (len(distinct) + 1),
            "new_fact": any(gap.sure for gap in self._known.gaps(clause, self._asked)[1]),
        }

    def has_guessed_figure(self, clause: Claim) -> bool:
        """Whether it states a figure that only the user gave."""
        not_asked = {gap.span.text for gap in self._asked.gaps(clause)[1]}
        gaps = self._known.gaps(clause, self._asked)[1]
        return any(gap.sure and gap.span.text not in not_asked for gap in gaps)

    def has_guessed_words(self, clause: Claim) -> bool:
        """Whether all that it adds to the source's words is what the user assumed."""
        new = set(self._known.new_words(clause.said)) - self._subject
        return bool(new) and new <= self._asked.stems

    def moves_figure(self, said: str, sentence: str) -> bool:
        """Whether it is in the words of a sentence of the source, but has a figure from elsewhere."""
        is_moved = any(word.isdigit() for word in {*words(said)} - {*words(sentence)})
        return is_moved and word_overlap(said, sentence) >= _ALIKE and not self._known.new_words(said)


def is_alike(said: str, sentence: str) -> bool:
    """Whether each has most of the other's words."""
    return min(word_overlap(said, sentence), word_overlap(sentence, said)) >= _ALIKE


def prefilter(said: Sequence[Claim], wording: SourceWords) -> tuple[list[Claim], list[Claim]]:
    """The claims that the model must read, and those that their wording clears, each in the order given.

    It reads the most reworded claims while the budget lasts. Beyond that it reads any that is far from the
    source or has a new fact, and any near copy, since one changed word can reverse a sentence.
    """
    if wording.is_short:
        return list(said), []
    features = [[wording.features(clause) for clause in claim.clauses or [claim]] for claim in said]
    distances = [
        max(sum(each.values()) + _FAR * each["new_fact"] for each in clauses) for clauses in features
    ]
    spent, read = 0, set()
    for at in sorted(range(len(said)), key=lambda at: -distances[at]):
        claim = said[at]
        if spent < _BUDGET or distances[at] >= _FAR or _is_altered_copy(claim, wording.source):
            spent += count_words(f"{passage_for(claim.said, wording.source)[0]} {claim.said}")
            read.add(at)
    return [c for at, c in enumerate(said) if at in read], [c for at, c in enumerate(said) if at not in read]


def _is_altered_copy(claim: Claim, source: Sequence[Span]) -> bool:
    pairs = ((clause.said, nearest(clause.said, source).text) for clause in claim.clauses or [claim])
    return any(is_alike(said, found) and words(claim.said) != words(found) for said, found in pairs)
