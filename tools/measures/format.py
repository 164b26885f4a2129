"""Whether the output has the required form: JSON, a schema, patterns, a length."""

import json
import re
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from typing import Any, ClassVar, NoReturn

import regex
from pydantic import BaseModel, Field

from amicus.evidence import Evidence, Finding, Span
from amicus.item import Item
from amicus.tools.base import Card, Texts, is_short
from amicus.tools.isolation import in_thread
from amicus.tools.json_schema import Validator, schema_mistake
from amicus.tools.text.json_values import JsonPath
from amicus.tools.text.segments import count_words
from amicus.tools.text.unicode import PATTERN_SECONDS, compose, find_pattern

_FENCED = re.compile(r"\s*```\w*\n(.*)\n[^\S\n]*```\s*", re.DOTALL)
# A list's numbers are no words, and these marks part words without a space.
_BETWEEN_WORDS = regex.compile(
    r"(?m)^[ \t>#*]*\d{1,3}[.)]\**(?= +\S)|[—―…|]|--|\.\.\.|(?<=\p{L})[–,;]|[–,;](?=\p{L})"
)
# Each breach of the schema is stored with the whole output.
_MOST_FAULTS = 20
# A pattern that takes longer on the event loop is run again in a thread.
_AT_ONCE_SECONDS = 0.01


class Arguments(BaseModel):
    is_json: bool = Field(False, description="Require valid JSON.")
    pattern: str = Field("", description="A regular expression that must occur.")
    min_words: int = 0
    max_words: int = 0


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")


def _json_path(path: JsonPath) -> str:
    return "$" + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)


def _ends(message: str) -> str:
    """Shortens a message in the middle, since it quotes the value first and gives the cause last."""
    return message if len(message) <= 200 else f"{message[:80]}…{message[-120:]}"


@dataclass(frozen=True)
class Format:
    """Checks the output against the requirements in its options, and those that the judge adds."""

    json: bool = False
    schema: dict[str, Any] | None = None
    patterns: Texts = field(default_factory=list)
    forbidden: Texts = field(default_factory=list)
    min_words: int = 0
    max_words: int = 0
    min_chars: int = 0
    max_chars: int = 0

    card: ClassVar = Card(
        name="format",
        measures="Counts words, and checks JSON, a JSON Schema, patterns and word limits exactly.",
        reading="0 to 1, the share of checks passed. Give it the limits that the instruction sets.",
        blind_spots="content.",
        cost="none",
        reads=(),
        poor=0,
        good=1,
        topics=("json", "format", "schema", "word (limit|count)"),
        version=3,
    )
    arguments: ClassVar = Arguments

    def __post_init__(self) -> None:
        try:
            for pattern in self.patterns + self.forbidden:
                regex.compile(pattern)
        except regex.error as error:
            raise ValueError(f"'{pattern}' is no regular expression: {error}") from error
        Validator(self.schema or {}, check_formats=True)

    @property
    def is_check(self) -> bool:
        """Whether any requirement is set. If so, the tool runs on every item."""
        limits = self.patterns or self.forbidden or self.min_words or self.max_words
        return self.json or self.schema is not None or bool(limits or self.min_chars or self.max_chars)

    @property
    def option_error(self) -> str:
        """Describes a mistake in the options, such as a minimum above the maximum. Empty if there is none."""
        if 0 < self.max_words < self.min_words or 0 < self.max_chars < self.min_chars:
            return "the least length is above the most, so nothing can pass."
        return schema_mistake(self.schema or {})

    async def measure(self, item: Item, arguments: Arguments) -> Evidence:
        return await in_thread(self._measure, item, arguments)

    def measure_at_once(self, item: Item, arguments: Arguments) -> Evidence | None:
        """Checks a short output. Returns None for a long one, a schema or a slow pattern."""
        if self.schema or not is_short(item):
            return None
        try:
            return self._measure(item, arguments, _AT_ONCE_SECONDS)
        except TimeoutError:
            return None

    def _measure(self, item: Item, asked: Arguments, seconds: float = PATTERN_SECONDS) -> Evidence:
        """Runs each check that is asked for. The value is the share of checks with no fault."""
        checks: list[list[Finding]] = []
        output = item.output_text
        whole, count = Span.of(output, 0, len(output)), count_words(_BETWEEN_WORDS.sub(" ", output))
        # Options state the whole requirement, so nothing is guessed beside them.
        looks_like_json = not self.is_check and re.match(r'\s*(```json|\{|\[\s*[\[{"])', output)
        if self.json or asked.is_json or self.schema is not None or looks_like_json:
            checks.append(self._json_faults(output))
        for pattern in filter(None, [*self.patterns, asked.pattern]):
            found = next(find_pattern(pattern, output, seconds), None)
            checks.append([] if found else [Finding.at(whole, f"nothing matches {pattern}")])
        for pattern in self.forbidden:
            note = f"matches the forbidden {pattern}"
            earlier = [
                Finding.at_step(index + 1, note, span.text)
                for index, text in item.earlier_texts.items()
                for span in find_pattern(pattern, text)
            ]
            checks.append(
                [*(Finding.at(span, note) for span in find_pattern(pattern, output, seconds)), *earlier]
            )
        # The judge can tighten a limit that the user set, but not loosen it.
        most_words = min(filter(None, (asked.max_words, self.max_words)), default=0)
        for unit, size, least, most in (
            ("words", count, max(asked.min_words, self.min_words), most_words),
            ("characters", len(compose(output)), self.min_chars, self.max_chars),
        ):
            if least:
                checks.append([Finding.at(whole, f"{size} {unit}, fewer than {least}")] * (size < least))
            if most:
                checks.append([Finding.at(whole, f"{size} {unit}, more than {most}")] * (size > most))
        return Evidence(
            value=sum(not faults for faults in checks) / len(checks) if checks else None,
            details={"words": count},
            findings=[fault for faults in checks for fault in faults],
            note="" if checks else "No check was asked for.",
        )

    def _json_faults(self, output: str) -> list[Finding]:
        fenced = _FENCED.fullmatch(output)
        start, end = fenced.span(1) if fenced else (0, len(output))
        try:
            value = json.loads(output[start:end], parse_constant=_not_json, parse_float=Decimal)
        except (ValueError, RecursionError) as error:
            at = max(min(start + getattr(error, "pos", 0), end - 1), start)
            return [Finding.at(Span.of(output, at, min(at + 40, end)), f"not valid JSON: {error}")]
        violations = Validator(self.schema, check_formats=True).violations(value) if self.schema else ()
        faults = [
            Finding.at(
                Span.of(output, start, end), f"breaks the schema at {_json_path(path)}: {_ends(message)}"
            )
            for path, message in islice(violations, _MOST_FAULTS)
        ]
        if fenced:
            faults.append(Finding.at(Span.of(output, 0, start), "the JSON is wrapped in a code fence"))
        return faults
