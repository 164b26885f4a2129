"""Finds the final answer of a solution or a reference."""

from typing import NamedTuple

import regex

from amicus.evidence import Span
from amicus.tools.measures.arithmetic.prose_values import DENIED, Prose, ProseValue
from amicus.tools.measures.arithmetic.quantities import SIZE, SPELLED, read_quantity
from amicus.tools.text.unicode import Normalized

_MARKER = regex.compile(
    r"(?im)^####(?= *\$?-?[\d.,/]+ *$)|^A:|<answer>|答案[是为]?|^[# ]*(?:final )?answer *$"
    r"|\banswer[^\w\n]{0,3}(?:(?:is|(?:should|must|would) be)\b|:|=|(?<= )[-—] )"
    r"|\b(?:correct|right|best) (?:option|choice) *(?:is\b|:)"
)
_BOX = regex.compile(r"\\(?:boxed|fbox) ?\{")
# What stands between the boxes of one answer: `\boxed{1} in one case, and x = \boxed{2}`.
_AND = regex.compile(
    r"(?:[^.?!\n]{0,60}\b(?:and|or)\b[^.?!\n]{0,40})?(?:[\s,$}=]|\\[()\[\]]|\\q?quad|\b\w\b){0,30}"
)
# A model that is not stopped goes on to a question of its own.
_NEXT_QUESTION = regex.compile(r"(?im)^[\W_]{0,6}(?:q|question|problem|exercise|user|human) ?\d* *[:\]]")
# The first group takes an answer back by itself, and the rest only if a value follows.
_RETRACTION = regex.compile(
    r"(?i)\b(?:(wait|oops|(?:my|a) (?:mistake|slip)|correction"
    r"|(?:that|this|it)(?: is| was|'s) (?:wrong|incorrect))"
    r"|actually|sorry|should be|corrected)\b|, no\b"
)
_AFTER_A_BOX = regex.compile(rf"\}}(?:[ $]|\\\)|\\text\{{)*({SIZE}|\\sqrt\{{\w+\}}|\\pi\b|\^\d)")
_REASON = regex.compile(
    r"(?i) (?:because|since|as|which|given)\b|[,;] (?!or\b|and\b|but\b)(?=\p{L}[\p{L}.])| — "
)
_LETTER = r"(?:\([A-Ja-j]\)|[A-J]\b\)?)"
_CHOICE = regex.compile(
    rf" *(?i:option |choice )?(?![AI] +(?!and\b|or\b)\p{{L}})"
    rf"({_LETTER}(?:(?:,|,? and|,? or| ?/) ?{_LETTER})*)"
    r"(?= *$|[.:,;!]|(?<=\)) | +[\p{L}(]| [-—] \p{L}{2})"
)
_CHOSEN = regex.compile(
    rf"(?r)(?<!\w|(?:or|and|,) )({_LETTER})"
    rf" +is (?:the )?(?:(?:correct|right|best) \p{{L}}+|answer|correct)\W*$"
)
# A value after one of these is more likely a circumstance than the result: "18 dollars from 9 eggs".
_CIRCUMSTANCE = regex.compile(
    r"(?ir)(?:\b(?:from|for|in|after|(?<!left )with|per|on|at|during|each|every|the|all)|\() *"
)
_DOWN = regex.compile(r"(?i)\b(?:los[st]|decrease|drop|fell|deficit|debt)")
_LONGEST = 500
_MOST_RIVALS = 8


class FinalAnswer(NamedTuple):
    """A final answer: its place, and its normalised `text`.

    `rivals` are what else the writer may have meant, and if one of them is right, the answer is not certainly
    wrong. Unless it `is_sure`, it is not certainly right. `within` is the prose that it was picked from, if
    nothing sets it apart.
    """

    span: Span
    text: str
    rivals: tuple[str, ...] = ()
    is_sure: bool = True
    within: str = ""


def final_answer(text: str) -> FinalAnswer | None:
    """The last box or what follows the last marker, such as "The answer is", or else the last value."""
    return _Solution(text).answer()


def expected_answer(reference: str) -> FinalAnswer | None:
    """The reference's final answer. None for prose, which may only mention a number."""
    if not (answer := final_answer(reference)) or not answer.is_sure:
        return None
    if regex.fullmatch(r"[^\s\p{L}]*\p{L}?[^\s\p{L}]*!", whole := reference.strip()):
        return answer._replace(text=whole)
    is_worked = "=" in answer.text and len(reference.rstrip()) - (answer.span.end or 0) <= 30
    is_short = _MARKER.search(reference) and len(answer.within.split()) <= 4
    is_alone = not answer.within or read_quantity(answer.within.rstrip("."))
    return answer if is_alone or is_worked or is_short else None


class _Solution:
    def __init__(self, written: str) -> None:
        self._normalized = Normalized(written)
        text = self._normalized.text
        answers = [found.end() for pattern in (_MARKER, _BOX) if (found := pattern.search(text))]
        run_on = _NEXT_QUESTION.search(text, min(answers)) if answers else None
        self._prose = Prose(text[: run_on.start()] if run_on else text)
        self._text = self._prose.text

    def answer(self) -> FinalAnswer | None:
        openings = list(_BOX.finditer(self._text))[-_MOST_RIVALS:]
        boxes = [(box.start(), *inside) for box in openings if (inside := self._inside(box.end()))]
        after_boxes = boxes[-1][2] if boxes else 0
        markers = list(_MARKER.finditer(self._text, after_boxes))[-_MOST_RIVALS:]
        marked = [(marker, answer) for marker in markers if (answer := self._marked(marker.end()))]
        # Only a value that is stated outright overrules a box, or a marker before it.
        stated = [(marker, answer) for marker, answer in marked if _is_stated(answer)]
        if boxes and not stated:
            return self._unless_retracted(self._boxed(boxes), after_boxes)
        if not marked:
            return self._last_value()
        marker, answer = (stated or marked)[-1]
        earlier = [(first, other) for first, other in stated if other.text != answer.text]
        if earlier and (marker[0] == "####" or "?" in self._text[earlier[-1][0].end() : marker.start()]):
            # It may answer another question.
            is_final = "final" in self._text[max(0, marker.start() - 6) : marker.end()].lower()
            answer = answer if is_final else answer._replace(rivals=(earlier[-1][1].text,), is_sure=False)
        return self._unless_retracted(answer, self._prose.sentence_from(marker.end())[0])

    def _answer(self, start: int, end: int) -> FinalAnswer:
        text = " ".join(self._text[start:end].split())
        # An exclamation mark may be a factorial.
        rivals = (f"{text}!",) if self._text[end : end + 1] == "!" else ()
        return FinalAnswer(self._normalized.span(start, end), text, rivals)

    def _inside(self, start: int) -> tuple[int, int] | None:
        """The bounds of a box's content. One that is never closed keeps its opening, and cannot be read."""
        depth = 1
        for brace in regex.compile(r"\\.|[{}]").finditer(self._text, start, start + _LONGEST):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            if not depth:
                return (start, brace.start()) if self._text[start : brace.start()].strip() else None
        return start - 1, min(start + _LONGEST, len(self._text))

    def _boxed(self, boxes: list[tuple[int, int, int]]) -> FinalAnswer:
        first = len(boxes) - 1
        while first and _AND.fullmatch(gap := self._text[boxes[first - 1][2] : boxes[first][0]]):
            if _RETRACTION.search(gap):
                break
            first -= 1
        contents = [self._answer(start, end).text for _, start, end in boxes]
        text, every = (", ".join(dict.fromkeys(part)) for part in (contents[first:], contents))
        opening, end = boxes[first][0], boxes[-1][2]
        rivals = [every] * (every != text)
        if outside := _AFTER_A_BOX.match(self._text, end):
            rivals.append(f"{text} {outside[1]}")
        if is_negative := self._text[opening - 1 : opening] == "-":
            rivals.append(f"-{text}")
        is_sure = not (outside or is_negative or DENIED.match(self._text, max(0, opening - 80), opening))
        return FinalAnswer(self._normalized.span(boxes[first][1], end), text, tuple(rivals), is_sure)

    def _marked(self, after: int) -> FinalAnswer | None:
        start, end = self._prose.sentence_from(after)
        reason = _REASON.search(self._prose.masked, start, end)
        clause = reason.start() if reason else end
        answer = self._whole(start, clause)
        is_short = 0 < len(self._text[start:clause].split()) <= 3
        if not answer and (
            values := self._values(start, clause) or self._values(start, start if is_short else end)
        ):
            results = [value for value in values if "=" in self._text[value.start : value.end]]
            if values[0].start <= self._prose.trimmed(start, end)[0] and not results:
                answer = self._answer(values[0].start, values[0].end)
            else:
                answer = self._picked((results or values)[-1], values, start, end)
        if not answer and is_short:
            answer = self._answer(*self._prose.trimmed(start, clause))
        is_doubted = DENIED.match(self._text, max(0, after - 80), after) or self._text[end - 1 : end] == "?"
        return answer._replace(is_sure=False) if answer and is_doubted else answer

    def _whole(self, start: int, end: int) -> FinalAnswer | None:
        """An answer that `values` would not find: option letters, or a number or expression with no digit."""
        if choice := _CHOICE.match(self._text, start, end):
            return self._answer(*choice.span(1))
        start, end = self._prose.trimmed(start, end)
        is_bare = start < end and not (self._prose.has_words(start, end) or self._prose.values(start, end))
        text = self._text[start:end]
        is_spelled = not regex.search(r"\d", text) and read_quantity(text)
        return self._answer(start, end) if is_bare or is_spelled else None

    def _values(self, start: int, end: int) -> list[ProseValue]:
        """The values in a range of the text, without negated ones: of "15, not 12", only 15."""
        values = self._prose.values(start, end)
        return [value for value in values if not value.is_denied] or values

    def _last_value(self) -> FinalAnswer | None:
        sentences = self._prose.sentences()
        if len(sentences) == 1 and (whole := self._whole(*sentences[0])):
            return whole
        if sentences and (chosen := _CHOSEN.search(self._text, *sentences[-1])):
            is_denied = DENIED.match(self._text, sentences[-1][0], chosen.start()) or "?" in chosen[0]
            return self._answer(*chosen.span(1))._replace(is_sure=not is_denied)
        for start, end in reversed(sentences):
            if values := self._values(start, end):
                value = values[-1]
                if len(sentences) == 1 and self._prose.trimmed(start, end) == (value.start, value.end):
                    return self._answer(value.start, value.end)._replace(is_sure=self._text[end - 1] != "?")
                answer = self._picked(value, values, start, end)
                return self._unless_retracted(answer._replace(within=self._text[start:].strip()), end)
        is_short = len(sentences) == 1 and len(self._text.split()) <= 3
        return self._answer(*self._prose.trimmed(*sentences[0])) if is_short else None

    def _picked(self, value: ProseValue, values: list[ProseValue], start: int, end: int) -> FinalAnswer:
        """Makes one of a sentence's values the answer, and records the others as its rivals."""
        answer, sentence = self._answer(value.start, value.end), self._text[start:end].strip()
        others = [self._answer(*other[:2]).text for other in values[-_MOST_RIVALS:] if other != value]
        rivals = [*answer.rivals, *others, *[f"-{answer.text}"] * bool(_DOWN.search(sentence))]
        is_aside = others and _CIRCUMSTANCE.match(self._text, start, value.start)
        is_sure = not (is_aside or sentence.endswith("?"))
        return answer._replace(rivals=tuple(rivals), is_sure=is_sure, within=sentence)

    def _unless_retracted(self, answer: FinalAnswer, after: int) -> FinalAnswer:
        if not (retraction := _RETRACTION.search(self._text, after)):
            return answer
        values = self._prose.values(retraction.start(), len(self._text))[-_MOST_RIVALS:]
        later = [self._answer(value.start, value.end).text for value in values]
        # A solution may check its answer, and come to the same again.
        if later[-1].rpartition("=")[2].strip(" $\\()") == answer.text if later else not retraction[1]:
            return answer
        return answer._replace(rivals=(*answer.rivals, *later), is_sure=False)


def _is_stated(answer: FinalAnswer) -> bool:
    """Whether it is a value or an option right after its marker, unlike that of "the answer is correct"."""
    return not answer.within and bool(
        regex.search(r"[\d\\]|^\(?[A-J]\b", answer.text) or SPELLED.match(answer.text)
    )
