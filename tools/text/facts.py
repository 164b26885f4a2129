"""The numbers, dates and names of a claim."""

import re
import unicodedata
from collections.abc import Iterator

from amicus.tools.text.numbers import Fact, numbers_and_dates
from amicus.tools.text.segments import words
from amicus.tools.text.unicode import normalize

_WORD = re.compile(r"\b[^\W\d_][^\W_]*")
# "One" is mostly a pronoun, and these numbers count the writer's own text.
_NO_NUMBER = re.compile(
    r"(?<![-\w])(?<!ty )one\b(?! (?:hundred|thousand|\w+illion))"
    r"|\bsteps? \d+(?:(?:-| and | to | through )\d+)?"
    r"|\b(?:(?<=here are )|(?<=these )|(?<=following ))\d{1,2}\b(?![.,:]\d)"
    r"|(?<![\d.,])\b\d{1,2}(?= (?:(?:key|main|simple|easy|quick) )?"
    r"(?:steps|tips|things|takeaways|facts|ways)\b)",
    re.IGNORECASE,
)
_TITLES = {"Mr", "Mrs", "Ms", "Dr", "Prof", "OK"}
_OPENS = re.compile(r"""(?:^|[:;.!?|(“"]|\s[-–—'‘`])[\W_]{0,40}$|^[\W_]*$""")
# A capital at the start of a sentence makes no name of these, nor of a word with such an ending.
_ORDINARY = re.compile(
    r"(?:a|an|the|i|it|he|she|we|you|they|her|our|your|my|their|that|these|those|there|here|in|on|at|by|for"
    r"|from|to|of"
    r"|with|without|after|before|over|under|about|until|since|while|when|where|what|who|why|how|which|if|so"
    r"|but|and|or"
    r"|yet|no|not|now|then|also|both|each|every|all|some|most|many|more|other|such|only|however|although"
    r"|though|because"
    r"|despite|meanwhile|instead|still|even|first|second|last|next|later|today|overall|people|police|please"
    r"|sorry|sure"
    r"|dear|hello|hi|hey|thank|good|kind|best|welcome|great|okay|just|feel|note|once|again|maybe|be|am|see"
    r"|use|another"
    r"|do|did|can|will|would|should|could|may|are|were|have|had|let|\w*(?:s|ly|ing|ed|tion|ment|ity))",
    re.IGNORECASE,
)
# A first word is taken for a name only before another capital or a verb. "Stir the soup" has neither.
_AFTER_A_NAME = re.compile(
    r"['’]s|[ -][A-Z]| and [A-Z]| (?:[a-z]+(?:ed|s)|had|said|met|won|told|took|made|paid|left|wrote|will"
    r"|can)\b"
)


def fold(text: str) -> str:
    """The normalised text without case, accents or subscripts, which vary between spellings of a name."""
    letters = unicodedata.normalize("NFKD", normalize(text).casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def opens(said: str, at: int) -> bool:
    """Whether the word at this position starts a sentence or a phrase, and so has a capital anyway."""
    before = said[max(at - 200, 0) : at].rstrip()
    return bool(_OPENS.search(before[-8:] if len(before) < 8 else f"x{before[-8:]}"))


def _names(said: str, taken: set[int]) -> Iterator[Fact]:
    runs: list[list[int]] = []
    for word in _WORD.finditer(said):
        if not word[0][0].isupper() or len(word[0]) < 2 or word[0] in _TITLES or word.start() in taken:
            continue
        if opens(said, word.start()) and (
            _ORDINARY.fullmatch(word[0]) or not _AFTER_A_NAME.match(said, word.end())
        ):
            continue
        if runs and said[runs[-1][1] : word.start()] in (" ", "-"):
            runs[-1][1] = word.end()
        else:
            runs.append([word.start(), word.end()])
    for start, end in runs:
        yield Fact("name", start, end, (frozenset(words(fold(said[start:end]))),))


def find_facts(said: str) -> list[Fact]:
    """Finds the numbers, dates and names in one sentence or clause."""
    counted = list(numbers_and_dates(_NO_NUMBER.sub(lambda found: "_" * len(found[0]), said)))
    taken = {at for fact in counted for at in range(fact.start, fact.end)}
    return sorted([*counted, *_names(said, taken)], key=lambda fact: fact.start)
