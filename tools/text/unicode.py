"""The one Unicode normalisation through which tools compare texts.

Texts that differ only in how they are typeset compare equal. Unlike NFKC, it keeps apart what differs in
meaning: x² is not x2, ½ is not 1/2, and an em dash is not a hyphen.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import accumulate
from typing import Any

import regex

from amicus.evidence import Span

_PUNCTUATION = {
    **dict.fromkeys("‘’‚‛ʼ´′", "'"),
    **dict.fromkeys("“”„‟″", '"'),
    **dict.fromkeys("‐‑‒–−", "-"),
    **dict.fromkeys("\u2000\u2001", " "),
    **dict.fromkeys("\u2028\u2029", "\n"),
    "―": "—",
}
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_MEANINGFUL_FORMS = ("<super>", "<sub>", "<fraction>", "<circle>")
# The parts of a pattern: an escape, a class, or a stretch of literal text.
_PATTERN_PART = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(?P<literal>[^\\\[().|?*+{}^$]+)", re.DOTALL)
_CODE_POINTS = re.compile(r"\\[xuUN]|(?i:ascii)|[ !]-~")
# A pattern may come from the judge, and a bad one can take for ever.
PATTERN_SECONDS = 2

compose: Callable[[str], str] = partial(unicodedata.normalize, "NFC")


def normalize(text: str) -> str:
    """The text with composed accents, plain quotes, spaces, hyphens and letters, and nothing invisible."""
    text = text.replace("\r\n", "\n")
    return text if text.isascii() else compose("".join(map(_plain, text)))


def normalize_data(value: Any, form: Callable[[str], str] = normalize) -> Any:
    """JSON data with each of its strings normalised. Keys stay as they are, since programs look them up."""
    if isinstance(value, dict):
        return {key: normalize_data(entry, form) for key, entry in value.items()}
    if isinstance(value, list):
        return [normalize_data(entry, form) for entry in value]
    return form(value) if isinstance(value, str) else value


def form_for(wanted: str) -> Callable[[str], str]:
    """The normal form in which to search for a text. A text of only typographic marks is kept as written."""
    is_marks = not wanted.isascii() and not any(map(str.isalnum, wanted))
    return compose if is_marks else normalize


@lru_cache(maxsize=2**16)
def _plain(char: str) -> str:
    if char in _PUNCTUATION:
        return _PUNCTUATION[char]
    if _INVISIBLE.match(char):
        return ""
    tag, *codes = unicodedata.decomposition(char).split() or [""]
    # Canonical decompositions have no tag. A symbol such as that of the real numbers is no letter.
    if not tag.startswith("<") or tag in _MEANINGFUL_FORMS or (tag == "<font>" and char < "\u2150"):
        return char
    return "".join(_plain(chr(int(code, 16))) for code in codes)


class Normalized:
    """A text in a normal form, whose places can be traced to the text as it was written."""

    def __init__(self, written: str, form: Callable[[str], str] = normalize) -> None:
        self.written, self.text, self._form = written, form(written), form

    def span(self, start: int, end: int) -> Span:
        """The part of the written text that became `text[start:end]`."""
        # No form makes ASCII longer, so at the same length every character has kept its place.
        is_aligned = self.written.isascii() and len(self.text) == len(self.written)
        if not is_aligned and self.text != self.written:
            normal, written = self._offsets
            first = bisect_right(normal, start) - 1
            last = min(max(bisect_left(normal, end), first), len(written) - 1)
            start, end = written[first], written[last]
        return Span.of(self.written, start, end)

    @cached_property
    def _offsets(self) -> tuple[list[int], list[int]]:
        graphemes = regex.findall(r"\X", self.written)
        normal = accumulate((len(self._form(grapheme)) for grapheme in graphemes), initial=0)
        return list(normal), list(accumulate(map(len, graphemes), initial=0))


def find_pattern(pattern: str, text: str, seconds: float = PATTERN_SECONDS) -> Iterator[Span]:
    r"""Where a regular expression matches the normalised text.

    A pattern that is about characters themselves, such as `[“”]` or `[^\x00-\x7f]`, sees them as written.
    """
    compiled, form = _compiled(pattern)
    said = Normalized(text, form)
    for found in compiled.finditer(said.text, timeout=seconds):
        yield said.span(*found.span())


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> tuple[Any, Callable[[str], str]]:
    """The compiled pattern, and the normal form of the texts that it is to search."""
    plain = _PATTERN_PART.sub(_plain_literal, compose(pattern))
    if normalize(plain) != plain or _CODE_POINTS.search(pattern) or r"\r" in pattern:
        return regex.compile(compose(pattern)), compose
    return regex.compile(plain), normalize


def _plain_literal(part: re.Match[str]) -> str:
    if not part["literal"] or form_for(part[0]) is compose:
        return part[0]
    return "".join(char if char.isascii() else regex.escape(_plain(char)) for char in part[0])
