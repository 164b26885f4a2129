"""Whether the output equals a text, contains texts, or gives a number."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from amicus.evidence import Evidence, Finding, Span
from amicus.field_types import as_passage, as_text, check_spelling, plain_data
from amicus.item import Item
from amicus.messages.model import as_json, json_or_text
from amicus.tools.base import SHORT_CHARACTERS, Card, NoArguments, is_short
from amicus.tools.isolation import in_thread
from amicus.tools.measures.arithmetic.calculator import format_number
from amicus.tools.measures.arithmetic.equivalence import number_in, same_number
from amicus.tools.measures.arithmetic.final_answers import final_answer
from amicus.tools.measures.arithmetic.quantities import Quantity
from amicus.tools.text.json_values import brief, values_in
from amicus.tools.text.unicode import Normalized, compose, form_for, normalize, normalize_data

_REFERENCE = {"field": "reference"}
_MEANS_A_FIELD = re.compile(r"\$?(reference)|\{\{\s*(\w+)\s*\}\}")
_SEPARATOR = re.compile(r"[;|\n，、；]|(?<!\d),|,(?!\d{3})")
# One space between two words stands for any white space, such as a line break.
_WORD_GAP = re.compile(r"(?<=\S) (?=\S)")

# The result of one comparison: None if it holds, a fault, or why there is no verdict.
_Result = Finding | str | None


def _target(written: object) -> object:
    match written:
        case None:
            return None
        case {"field": str(), **rest} if not rest:
            return written
        case dict():
            raise ValueError("give a text, a list of texts, or one of the item's fields as {field: NAME}")
        case str() if meant := _MEANS_A_FIELD.fullmatch(written):
            name = meant[1] or meant[2]
            raise ValueError(f"write {{field: {name}}} for the item's field, or ['{written}'] for this text")
        case []:
            raise ValueError("the list is empty")
    return _texts(written)


def _texts(value: object) -> list[str]:
    """Converts a target to texts: one for each entry of a flat list, or the JSON of any other structure."""
    value = plain_data(value)
    listed = value if isinstance(value, list) else [value]
    if any(isinstance(entry, dict | list) for entry in listed):
        return [as_json(value)]
    return [str(as_text(entry)) for entry in listed if entry is not None]


def _field(item: Item, name: str) -> list[str]:
    if name in ("input", "context", "reference"):
        return [text for text in item.texts(name) if text.strip()]
    given = (item.model_extra or {}).get(name)
    # A spreadsheet holds a list as its JSON.
    listed = json_or_text(given)
    return [text for text in _texts(listed if isinstance(listed, list) else given) if text.strip()]


Number = Annotated[list[str] | dict[str, str] | None, BeforeValidator(_target)]
Target = Annotated[Number, BeforeValidator(check_spelling)]
Tolerance = Annotated[float | None, Field(ge=0, allow_inf_nan=False)]


class _MatchCard(Card):
    def suits(self, item: Item) -> bool:
        return all(_field(item, name) for name in self.needs)


@dataclass(frozen=True)
class Match:
    """Compares the output with a text, a list, or `{"field": NAME}`. The default is the reference."""

    equals: Target = None
    contains: Target = None
    contains_any: Target = None
    contains_none: Target = None
    number: Number = None
    tolerance: Tolerance = None
    relative_tolerance: Tolerance = None
    ignore_case: bool = False
    ignore_space: bool = False

    arguments: ClassVar = NoArguments

    def __post_init__(self) -> None:
        if self._is_tolerant and self.equals is not None:
            raise ValueError("a tolerance goes with `number`, not with `equals`")
        for kind, target in self._targets.items():
            for text in target if isinstance(target, list) else ():
                if kind == "number":
                    _wanted_number(text)
                elif kind != "equals" and not self._plain(text, form_for(text)):
                    raise ValueError(f"`{kind}` has an empty text, which every output contains")

    @cached_property
    def card(self) -> Card:
        fields = tuple({t["field"]: None for t in self._targets.values() if isinstance(t, dict)})
        return _MatchCard(
            name="match",
            measures="Compares the output with an expected text or number, exactly.",
            reading="0 to 1, the share of comparisons that hold.",
            blind_spots="the same thing in other words.",
            cost="none",
            needs=fields,
            reads=(),
            exact=True,
            poor=0,
            good=1,
            version=2,
        )

    @property
    def _is_tolerant(self) -> bool:
        return self.tolerance is not None or self.relative_tolerance is not None

    @cached_property
    def _targets(self) -> dict[str, Any]:
        kinds = ("equals", "contains", "contains_any", "contains_none", "number")
        given = {kind: target for kind in kinds if (target := getattr(self, kind)) is not None}
        if self._is_tolerant:
            given.setdefault("number", _REFERENCE)
        return given or {"equals": _REFERENCE}

    async def measure(self, item: Item, arguments: NoArguments) -> Evidence:
        return await in_thread(self._measure, item)

    def measure_at_once(self, item: Item, arguments: NoArguments) -> Evidence | None:
        """Compares short texts. Returns None for long ones, and for numbers, which may need algebra."""
        if "number" in self._targets or not is_short(item):
            return None
        wanted = (text for name in self.card.needs for text in _field(item, name))
        return self._measure(item) if sum(map(len, wanted)) <= SHORT_CHARACTERS else None

    def _measure(self, item: Item) -> Evidence:
        results: list[_Result] = []
        for kind, target in self._targets.items():
            texts = _field(item, target["field"]) if isinstance(target, dict) else _texts(target)
            if not texts:
                raise ValueError(f"it needs the item's {target['field']}")
            if target == _REFERENCE and not isinstance(json_or_text(item.output_text), dict | list):
                texts = list(map(_text_of, texts))
            if kind == "number":
                results.append(self._number(texts, item.output_text))
            elif kind == "equals":
                results.append(self._equals(texts, item.output_text))
            else:
                found = self._contains(kind, texts, item)
                entries = _entries(item, target)
                if entries and any(found) != any(self._contains(kind, entries, item)):
                    found = [f"{target['field']} may be one text or several. Write it as a JSON list."]
                results += found
        faults = [result for result in results if isinstance(result, Finding)]
        undecided = [result for result in results if isinstance(result, str)]
        # One fault fails the check, whatever the comparisons without a verdict would have come to.
        value = None if undecided and not faults else 1 - len(faults) / (len(results) - len(undecided))
        return Evidence(value=value, findings=faults, note=" ".join(undecided))

    def _equals(self, texts: list[str], output: str) -> _Result:
        given, wanted = self._comparable(output), list(map(self._comparable, texts))
        listed = json_or_text(output)
        entries = listed if isinstance(listed, list) else []
        written = (entry if isinstance(entry, str) else as_json(entry) for entry in entries)
        if given in wanted or list(map(self._comparable, written)) == wanted:
            return None
        return Finding.at(Span.of(output, 0, len(output)), f"it is not {_any_of(texts)}")

    def _contains(self, kind: str, texts: list[str], item: Item) -> list[_Result]:
        """Looks for required texts in the final answer, and for banned ones in earlier messages too."""
        if kind == "contains_none":
            return [self._banned(text, item) for text in texts]
        lacking = [text for text in texts if not self._find(text, item.output_text)]
        if kind == "contains_any":
            return [Finding(note=f"it lacks {_any_of(texts)}") if lacking == texts else None]
        return [Finding(note=f"it lacks {_any_of([text])}") if text in lacking else None for text in texts]

    def _banned(self, text: str, item: Item) -> Finding | None:
        note = f"it contains {_any_of([text])}"
        if span := self._find(text, item.output_text):
            return Finding.at(span, note)
        earlier = ((index, self._find(text, said)) for index, said in item.earlier_texts.items())
        return next((Finding.at_step(index + 1, note, span.text) for index, span in earlier if span), None)

    def _find(self, text: str, output: str) -> Span | None:
        form = partial(self._plain, form=form_for(text))
        said, wanted = Normalized(output, form), form(text)
        found = re.search(r"\s+".join(map(re.escape, _WORD_GAP.split(wanted))), said.text)
        return said.span(*found.span()) if found else None

    def _plain(self, text: str, form: Callable[[str], str] = normalize) -> str:
        text = compose(form(text).casefold()) if self.ignore_case else form(text)
        return "".join(text.split()) if self.ignore_space else text

    def _comparable(self, text: str) -> object:
        """The form in which `equals` compares a text. JSON objects and lists are compared by value."""
        loose = text.casefold() if self.ignore_case else text
        if isinstance(value := json_or_text(loose.strip()), dict | list):
            return dict(values_in(normalize_data(value, self._plain)))
        return self._plain(text).strip()

    def _number(self, texts: list[str], output: str) -> _Result:
        answer, wanted = final_answer(output), list(map(_wanted_number, texts))
        absolute, relative = (
            Fraction(str(limit or 0)) for limit in (self.tolerance, self.relative_tolerance)
        )
        allowed = {number: max(absolute, relative * abs(number.value)) for number in wanted}
        verdicts = {same_number(number, answer, output, most) for number, most in allowed.items()}
        if True in verdicts:
            return None
        if None in verdicts:
            return (
                f"It is not certain which number {as_json(brief(answer.text if answer else output))} gives."
            )
        if not answer or not number_in(answer.text):
            return Finding(note="its answer is not one number")
        told = (
            f"within {format_number(most)} of " * bool(most) + format_number(n.value)
            for n, most in allowed.items()
        )
        return Finding.at(answer.span, f"{brief(answer.text)} is not {' or '.join(told)}")


def _any_of(texts: list[str]) -> str:
    return " or ".join(as_json(brief(text)) for text in texts)


def _text_of(reference: str) -> str:
    """The text of a reference, taken out of an object such as `{"text": "Paris"}`."""
    value = json_or_text(reference)
    return str(as_passage(value)) if isinstance(value, dict) else reference


def _entries(item: Item, target: object) -> list[str]:
    """The entries of a field that may be a list written as one text, such as "refund, promise"."""
    given = (item.model_extra or {}).get(target["field"]) if isinstance(target, dict) else None
    if not isinstance(given, str) or isinstance(json_or_text(given), dict | list):
        return []
    entries = (entry.strip(" \r[]'\"") for entry in _SEPARATOR.split(given))
    return list(filter(None, entries)) if _SEPARATOR.search(given) else []


def _wanted_number(text: str) -> Quantity:
    answer = final_answer(text)
    if not (answer and answer.is_sure and (number := number_in(answer.text))):
        raise ValueError(f"{as_json(brief(text))} is not one number to compare with")
    return number
