"""Detects whether a text is English, which the default models and the number words require."""

import re
import threading
import unicodedata
from functools import lru_cache

from amicus.evidence import Evidence
from amicus.item import Item
from amicus.tools.text.claims import prose
from amicus.tools.text.sources import source_text

# Words that no other common language has.
_ENGLISH = frozenset(
    "the and that with this you it from have has not be which they are were his she there what".split()  # noqa: SIM905
)
_WORD = re.compile(r"[^\W\d_]+")
_SAMPLE = 2000
# How much likelier another language must be, in log-probability. On a few words the identifier guesses.
_MARGIN = 10
_MARGIN_WITHOUT_ACCENTS = 13.5
# The identifier loads its model on first use. Without a lock, each waiting thread would load a copy.
_identifier_lock = threading.Lock()


@lru_cache(maxsize=256)
def _is_english(sample: str) -> bool:
    found = _WORD.findall(sample)
    letters = "".join(found)
    if sum(unicodedata.name(letter, "").startswith("LATIN") for letter in letters) < len(letters) / 2:
        return False
    if sum(word.lower() in _ENGLISH for word in found) >= len(found) / 10:
        return True
    # Names are of no language, and keys and codes of none either.
    plain = [word for word in sample.split() if word.strip(".,;:!?").replace("'", "").isalpha()]
    ordinary = [word for at, word in enumerate(plain) if not at or word.islower()]
    is_plain = "".join(ordinary).isascii()
    if len(ordinary) < 2 + is_plain:
        return True
    import py3langid

    with _identifier_lock:
        ranked = py3langid.rank(" ".join(ordinary))
    margin = _MARGIN_WITHOUT_ACCENTS if is_plain else _MARGIN
    return bool(ranked[0][1] - dict(ranked)["en"] < margin + len(ordinary) / 2)


def is_english(text: str) -> bool:
    """Whether a text is English, or too short to tell."""
    return _is_english(text[:_SAMPLE])


def non_english_part(item: Item, source: str | None = None) -> str | None:
    """Returns "output" or "source" if that part of the item is not English. Code is ignored."""
    if not is_english(" ".join(sentence.text for sentence in prose(item.output_text))):
        return "output"
    return None if is_english(source_text(item) if source is None else source) else "source"


def decline_non_english(item: Item, source: str | None = None) -> Evidence | None:
    """The evidence with which an English-only tool declines an item in another language, or None."""
    part = non_english_part(item, source)
    return Evidence(note=f"Not checked: the {part} is not in English.", legend={}) if part else None
