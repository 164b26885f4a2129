"""Finds the values in a sentence, each with all that belongs to it.

A value is everything between two words, so "6√3" is never cut down to 3. Words that change a value
become a part of it ("6 million", "not 12", "3 or 4"), so its reader must understand them or give no verdict.
"""

from typing import NamedTuple

import regex

from amicus.tools.measures.arithmetic.quantities import SIZE
from amicus.tools.text.segments import STOP_WORDS

# Stands for each character of a formula, so that nothing in it is taken for a word or a full stop.
_FORMULA = "\0"
_MATHS = regex.compile(
    r"(?s)\$\$.{1,500}?\$\$|(?<!\\)\$(?:[^$\n\\]|\\.){1,500}\$(?![\d<])|\\\(.{1,500}?\\\)|\\\[.{1,500}?\\\]"
    r"|\\begin\{(\w+)\}.{1,500}?\\end\{\1\}"
)
_COMMAND = regex.compile(
    r"\\(?:text|mbox|math[a-z]{2}|operatorname|begin|end)\w* ?\{[^{}]*\}|\\[A-Za-z]+|\\."
)
# Emphasis, tags, bullets and GSM8K's notes for a calculator.
_MARKUP = regex.compile(
    r"(?m)(?<!\d ?)\*\*|\*\*(?! ?\d)|`|<<[^<>\n]{1,80}>>|</\w+>|<(?:b|i|p|em|strong)>|^ *[-*•] (?=\D)"
    r"|(?!°)[\p{So}\p{Emoji_Modifier}]"
)
_FUNCTION = r"(?:sqrt|a?(?:rc)?(?:sin|cos|tan)h?|cot|sec(?= ?\()|csc|log|ln|exp|pi|inf)(?!\p{L})"
_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]+"
    rf"|(?<![\w\0])(?!{_FUNCTION})(?:\p{{L}}{{3,}}(?:[-']?[\p{{L}}\d])*(?:\^\d|[²³])?"
    r"|\p{L}{1,2}'\p{L}+|(?:is|to|of|in|or|be)\b"
    # Beside an operator, one or two letters are variables.
    r"|(?<![-+*/^=] ?)(?:\p{L}{2}\b(?! ?[-+*/^=])|[aAI](?= \p{L})|(?<!\d )[^\P{L}x\p{Greek}](?= [\d\p{Sc}])))"
)
_SENTENCE = regex.compile(
    r"(?:[^\n.!?。]|[.!?](?![ \n\"]|$)|(?<=\b(?:approx|[ap]\.m))\.|! (?=[-+*/=]))+[.!?。]*"
)
_STRETCH = regex.compile(r"(?:[^\x01:;—]|(?<=\d ?):(?= ?\d)|(?<= |^)—(?=\d))+")
_IS_VALUE = regex.compile(r"[\d\0π∞\p{No}]")
_ASIDE = regex.compile(r"(?<=[\d%$]|\\\)) +[(\[][^\p{L}()]*[)\]]$")
_UNIT = regex.compile(
    rf"(?: *-?{SIZE})*"
    r"(?: *(?:square|cubic|sq\.?)(?= \p{L}))?"
    rf"(?: *(?!(?:{'|'.join(sorted(STOP_WORDS))}|each|per|left|total|because|since)\b)"
    r"\p{L}+(?:\^\d|[²³])?)?"
    r"(?:(?: per |/)\p{L}+(?:\^\d|[²³])?)*"
)
# What stands between two parts of one value: "1 hour 30 minutes", "3 or maybe 4", "2 out of 5".
_LINK = regex.compile(
    r"(?i) *|[ ,(]*(?:or(?: \w+){0,2}|and|to(?: the(?: power of)?)?|plus|minus|times|over|(?:out )?of|point"
    r"|(?:divided|multiplied) by|(?:(?:more|less|fewer) )?than) *"
)
_NEGATION = r"(?:\bnot|n't|\bnever|\bcannot|\bneither|\bnor|\banything but|\brather than|\binstead of)"
DENIED = regex.compile(
    rf"(?ir)(?:{_NEGATION}(?: +(?:be|equals?|to|just|even|\w+ly))*"
    rf"|(?:{_NEGATION} +(?:think|believe|sure|say|true)|\b(?:doubt|whether))\b[^,;:.\n]{{0,40}}|不是)[ $\\(]*"
)
_BEFORE = regex.compile(
    r"(?ir)(?:\b(?:minus|negative|plus|times|twice|double|triple|half|root|than|at (?:least|most)"
    r"|up to|under|over|above|below|between|except"
    r"|(?:half|third|quarter|root|square|cube|log|factorial|reciprocal) of)|负) *"
)
_AFTER = regex.compile(
    r"(?i),? +(?:and an? (?:half|third|quarter)|or (?!so\b)\p{L}+|below (?:zero|freezing)|to the \w+"
    r"|(?:is|was|would be) +(?:not|wrong|incorrect)|isn't)\b"
)


class ProseValue(NamedTuple):
    """Where a value is in the text. It `is_denied` in "not 12"."""

    start: int
    end: int
    is_denied: bool = False


class Prose:
    """A normalised text. `text` has spaces for its markup, and `masked` also hides its formulas."""

    def __init__(self, text: str) -> None:
        self.text = _MARKUP.sub(lambda found: " " * len(found[0]), text)
        masked = _MATHS.sub(lambda found: found[0] if _is_money(found[0]) else _hidden(found), self.text)
        self.masked = _COMMAND.sub(_hidden, masked)

    def sentence_from(self, start: int) -> tuple[int, int]:
        """The bounds of the text from the first thing after `start` to the end of its sentence."""
        found = _SENTENCE.search(self.masked, regex.compile(r"[\s:]*").match(self.masked, start).end())
        return found.span() if found else (start, start)

    def sentences(self) -> list[tuple[int, int]]:
        """The start and end of each sentence."""
        return [found.span() for found in _SENTENCE.finditer(self.masked) if found[0].strip()]

    def has_words(self, start: int, end: int) -> bool:
        return bool(_WORD.search(self.masked[start:end]))

    def values(self, start: int, end: int) -> list[ProseValue]:
        """The values between two places, in order."""
        wordless = _WORD.sub(lambda word: "\x01" * len(word[0]), self.masked[start:end])
        found: list[ProseValue] = []
        for stretch in _STRETCH.finditer(wordless):
            left, right = self.trimmed(start + stretch.start(), start + stretch.end())
            if not _IS_VALUE.search(self.masked, left, right):
                continue
            if aside := _ASIDE.search(self.text, left, right):
                right = aside.start()
            if unit := _UNIT.match(self.masked, right, end):
                right = unit.end()
            if found and (left <= found[-1].end or _LINK.fullmatch(self.masked, found[-1].end, left)):
                found[-1] = found[-1]._replace(end=right)
            else:
                found.append(ProseValue(left, right))
        return [self._with_qualifiers(value, end) for value in found]

    def trimmed(self, start: int, end: int) -> tuple[int, int]:
        """The bounds of a range without the punctuation and unmatched brackets at its ends."""
        part = self.masked[start:end]
        left = part.lstrip(" \n,.*_\"'>#)]}") if not regex.match(r" *\.\d", part) else part.lstrip()
        # After a variable, an apostrophe that closes no quotation is a prime.
        is_prime = "'" not in part[: len(part) - len(left)] and regex.search(r"\b\p{L}'+\W*$", left)
        start, part = end - len(left), left.rstrip(' \n,.!?。*_"([{-' + ("" if is_prime else "'"))
        opened = sum(map(part.count, "([{")) - sum(map(part.count, ")]}"))
        if opened > 0 and part[0] in "([{":
            start, part = start + 1, part[1:]
        elif opened < 0:
            part = part[:-1].rstrip(" \"'.") if part[-1] in ")]}" else part
        return start, start + len(part)

    def _with_qualifiers(self, value: ProseValue, limit: int) -> ProseValue:
        start, end = value.start, value.end
        # These two patterns match backwards, from the value.
        near = max(0, start - 80)
        before = _BEFORE.match(self.masked, near, start)
        if not before and regex.match(r"[-+*/^] ", self.masked[start : start + 2]):
            before = regex.compile(r"(?r)\p{L}+ *").match(self.masked, near, start)
        start = before.start() if before else start
        denied = DENIED.match(self.masked, near, start)
        after = _AFTER.match(self.masked, end, limit)
        return ProseValue(denied.start() if denied else start, after.end() if after else end, bool(denied))


def has_words(text: str) -> bool:
    """Whether it has a word of three letters or more, outside LaTeX's commands."""
    return any(len(word) > 2 or not word.isascii() for word in _WORD.findall(_COMMAND.sub(" ", text)))


def _is_money(formula: str) -> bool:
    """Whether a text between dollar signs is prose between two prices, and not a formula."""
    return formula[0] == "$" and has_words(formula)


def _hidden(found: regex.Match[str]) -> str:
    return _FORMULA * len(found[0])
