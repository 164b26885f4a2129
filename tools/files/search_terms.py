"""Turns text into the terms by which it is searched: stems, figures, parts of identifiers and characters."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain

import regex
import snowballstemmer

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
_GROUPED = r"[1-9]\d{0,2}(?:(?:,\d{3})+(?:\.\d+)?|(?:,\d\d)+,\d{3}|(?:[.'’]\d{3})+(?:[,.]\d+)?)(?!\d)"
_TOKEN = regex.compile(
    rf"(?P<figure>{_GROUPED}|\d+\.\d+|\d+,\d\d?(?![\d,]|\.\d))|[{_UNSPACED}]|{_LETTER}+(?:[_-]+{_LETTER}+)*",
    regex.V1,
)
_PART = regex.compile(r"\p{Lu}+(?=\p{Lu}\p{Ll}{2})|\p{Lu}*[^\p{Lu}\d_-]+|\p{Lu}+|\d+")
_SPACED_FIGURE = re.compile(r"(?<![\d,.])[1-9]\d{0,2}(?:[ \xa0\u202f]\d{3})+(?:[,.]\d+)?(?!\d)")
_BROKEN_WORD = re.compile(r"-\n *(?=[a-z])")
_ACCENTS = re.compile("[\u0300-\u036f\xad]")
# Three digits after a separator are thousands, unless what comes before rules that out.
_DECIMALS = re.compile(r"(?:[.,](?:\d\d?|\d{4,})|(?:(?<=[,'’\d]\d{3})|(?<=^0))\.\d{3})$")
# Longer runs, such as a sentence in Chinese, seldom come twice.
_MAX_CACHED = 60


def terms(text: str) -> list[int]:
    """The hashes of a text's terms, in order. They are valid only in this process."""
    chunks = _BROKEN_WORD.sub("-", text).split()
    return list(chain.from_iterable(_cached(c) if len(c) <= _MAX_CACHED else _terms(c) for c in chunks))


def spaced_figures(text: str) -> list[int]:
    """The terms of what may be figures with spaces between their thousands, such as 36 500."""
    return [hash(_figure(found)) for found in _SPACED_FIGURE.findall(text)]


def _terms(chunk: str) -> tuple[int, ...]:
    if not chunk.isascii():
        chunk = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", chunk)))
    found: list[str] = []
    for token in _TOKEN.finditer(chunk):
        if token["figure"]:
            found.append(_figure(token[0]))
            # In a CSV row or a list, the commas may separate values.
            if chunk.endswith(",", 0, token.start()) or (
                chunk.startswith(",", token.end()) and chunk[-1] != ","
            ):
                found += map(_figure, token[0].split(","))
        else:
            found += _word(token[0])
    return tuple(map(hash, found))


_cached = lru_cache(maxsize=2**17)(_terms)


def _figure(written: str) -> str:
    """1,250.50, 1.250,50 and 1250.5 are the same figure."""
    decimals = _DECIMALS.search(written)
    whole = re.sub(r"\D", "", written[: decimals.start()] if decimals else written)
    return f"{whole}.{decimals[0][1:]}".rstrip("0").rstrip(".") if decimals else whole


def _word(word: str) -> list[str]:
    """`max_retries` and `maxRetries` give the same terms: each part, and then the whole."""
    parts = [part.casefold() for part in _PART.findall(word)] if len(word) <= _MAX_CACHED else [word]
    return [*map(_stem, parts), *([_stem("".join(parts))] if len(parts) > 1 else [])]


@lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    if not (word.isascii() and word.isalpha() and 3 < len(word) < 25):
        return word
    # A stemmer keeps state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))
