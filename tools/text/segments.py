"""Splits text into words, sentences and passages, keeping their positions."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from sentencex import get_sentence_boundaries

from amicus.evidence import Span
from amicus.tools.text.unicode import normalize

# Scripts without spaces between words count each character as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_MARKS = "".join(chr(c) for c in range(0x300, 0xE00) if unicodedata.category(chr(c)).startswith("M"))
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+")
# The splitter keeps a quotation whole, however many sentences it has, so it is not shown the marks.
_QUOTES = re.compile(r"""["“”„«»‘`()\[\]「」『』（）]|(?<!\w)['’]|['’](?!\w)""")
_CLOSING = re.compile(r"""(?:["'”’»)\]」』）]+| '{1,2}(?=\s|$))?(?: ?[\[【]\^?\d[\d, –-]{0,20}[\]】])*""")
# No abbreviation ends so. The splitter misses these in text that is tokenised or in lower case.
_SURE_STOP = re.compile(r"(?:(?<=[ )\]*])\.|(?<![?!])[?!]++)(?=\s)")
_GOES_ON = re.compile(r"(?:\b(?:approx|incl|excl|ca|tel)|^\W*\d{1,2})\.$", re.IGNORECASE)
# A line that is long, stops at a word and goes on in lower case was only wrapped.
_LINE = re.compile(r"(?:[^\n]{49,}+(?<=[\w,])\n(?=[^\S\n]*+[a-z]++[ ,.]))*+[^\n]*+")
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an the i it he she we you they his her its our your my their that this these those there in on "
        "at by for from to of with about as if so but and or no not is are was were be been do does did have "
        "has had can will would s t n what who when how which one all some more than",
    )
)
_LONGEST_SENTENCE = 120
_SHORT_SOURCE = 120
_LONG_PASSAGE = 300
_SHORTLIST = 100


def words(text: str) -> list[str]:
    """The words of the normalised text, in lower case."""
    return WORD.findall(normalize(text).lower())


def count_words(text: str) -> int:
    """Counts words as people do: "don't" and "3.5" are one word each."""
    return sum(len(_UNSPACED_CHARACTER.findall(chunk)) or 1 for chunk in text.split() if WORD.search(chunk))


def ngrams(tokens: Sequence[str], n: int) -> list[tuple[str, ...]]:
    """Each run of `n` consecutive tokens."""
    return list(zip(*(tokens[i:] for i in range(n)), strict=False))


def _bounds(text: str) -> Iterator[tuple[int, int]]:
    # The splitter takes only valid Unicode.
    bare = _QUOTES.sub(" ", text).encode(errors="replace").decode().replace("\r", " ")
    for line in _LINE.finditer(text):
        start, said = line.start(), bare[line.start() : line.end()].replace("\n", " ")
        stops = {found.end() for found in _SURE_STOP.finditer(text, start, line.end())}
        for found in get_sentence_boundaries("en", said):
            stops.add(
                start + found["start_index"] + len(said[found["start_index"] : found["end_index"]].rstrip())
            )
        for stop in sorted(stops):
            is_stop = stop > start and not text[stop - 1].isalnum()
            if is_stop and not _GOES_ON.search(text[max(start, stop - 12) : stop]):
                closing = _CLOSING.match(text, stop, line.end())
                yield start, (start := closing.end() if closing else stop)
        yield start, line.end()


@lru_cache(maxsize=512)
def sentences(text: str, field: str = "output", index: int = 0) -> tuple[Span, ...]:
    """The sentences that have a word in them. One of over 120 words is divided."""
    found = []
    for start, end in _bounds(text):
        starts = [word.start() for word in WORD.finditer(text, start, end)]
        cuts = [start, *starts[_LONGEST_SENTENCE::_LONGEST_SENTENCE], end] if starts else []
        for left, right in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
            piece = text[left:right]
            left += len(piece) - len(piece.lstrip())
            piece = piece.strip()
            found.append(Span(text=piece, start=left, end=left + len(piece), field=field, index=index))
    return tuple(found)


def sentences_in(part: Span) -> list[Span]:
    """The sentences of a part of a text, placed in the whole."""
    shift = part.start or 0
    return [
        found.model_copy(update={"start": shift + (found.start or 0), "end": shift + (found.end or 0)})
        for found in sentences(part.text, part.field, part.index)
    ]


@lru_cache(maxsize=8192)
def _terms(text: str) -> frozenset[tuple[str, ...]]:
    tokens = words(text)
    return frozenset(ngrams(tokens, 1) + ngrams(tokens, 2))


def closest(claim: str, candidates: Sequence[Span], count: int) -> list[int]:
    """The candidates that together cover most of a claim's rare words and word pairs, best first."""
    shared = [_terms(claim) & _terms(candidate.text) for candidate in candidates]
    frequency = Counter(term for terms in shared for term in terms)
    worth = {term: math.log(1 + len(candidates) / times) for term, times in frequency.items()}
    left, chosen = list(range(len(candidates))), list[int]()
    while left and len(chosen) < count:
        best = max(left, key=lambda i: math.fsum(worth[term] for term in shared[i]))
        left.remove(best)
        chosen.append(best)
        # The next pick should cover what this one did not.
        for term in shared[best]:
            worth[term] /= 4
    return chosen


def closest_to_each(claims: Sequence[Span], candidates: Sequence[Span], count: int) -> Iterator[list[int]]:
    """`closest` for each claim. Of many candidates it weighs only those with the claim's rarest terms."""
    having: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for at, candidate in enumerate(candidates):
        for term in _terms(candidate.text):
            having[term].append(at)
    for claim in claims:
        listed: Sequence[int] = range(len(candidates))
        if len(candidates) > _SHORTLIST:
            terms = sorted(_terms(claim.text), key=lambda term: (len(having[term]), term))
            listed = sorted(set(islice((at for term in terms for at in having[term]), _SHORTLIST))) or [0]
        yield [listed[at] for at in closest(claim.text, [candidates[at] for at in listed], count)]


def passage_for(claim: str, source: Sequence[Span]) -> tuple[str, Span]:
    """The part of a source that bears on a claim, and the one sentence closest to it.

    A claim that is mostly copied gets its two closest sentences, with the one before the closest and
    the very first, which say who "she" and "it" are. A reworded claim can rest on much more of the
    source, so it gets as many of the closest as a model's window holds. A short source is taken whole.
    """
    ranked = closest(claim, source, 16)
    picked = {*ranked[:2], max(ranked[0] - 1, 0), 0}
    pairs = set(ngrams(words(claim), 2))
    copied = pairs & frozenset().union(*(_terms(source[i].text) for i in ranked[:2]))
    sizes = {i: len(words(source[i].text)) for i in [*ranked, *picked]}
    if len(copied) < len(pairs) / 2 or sum(sizes.values()) <= _SHORT_SOURCE:
        for i in ranked:
            if sum(sizes[j] for j in picked | {i}) <= _LONG_PASSAGE:
                picked.add(i)
    return " ".join(source[i].text for i in sorted(picked)), source[ranked[0]]
