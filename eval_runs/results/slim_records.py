"""Rows and verdicts with only the fields that figures need. Their texts are skipped, and never decoded."""

from collections.abc import Iterator
from contextlib import closing
from functools import cache, partial
from typing import Any

from msgspec import Raw, Struct, json

from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.run import StoredRun, why_undecided

_NOTHING = Raw(b'""')
# An empty text and an empty list are each two characters of JSON.
_EMPTY = 2


class _Brief(Struct, gc=False):
    """These hold no cycles, and the collector would take a third of the time."""


class SlimItem(_Brief):
    id: str
    system: str | None = None
    group: str | None = None
    input: Raw = _NOTHING
    context: Raw = _NOTHING
    output: Raw = _NOTHING
    human: dict[str, float | str] = {}
    row_id: Any = None
    target_error: Any = None

    @property
    def source(self) -> bytes | tuple[str]:
        """Equal for items that were written from the same input or, without one, the same context."""
        if len(self.input) > _EMPTY:
            return bytes(self.input)
        return bytes(self.context) if len(self.context) > _EMPTY else (self.id,)

    @property
    def has_failed(self) -> bool:
        """As `Item.failure` has it."""
        return bool(self.target_error) and len(self.output) <= _EMPTY


class SlimScore(_Brief):
    value: float
    method: str
    label: str | None = None
    judged: float | None = None


class _Evidence(_Brief):
    tool: str = ""


class _Part(_Brief):
    scores: dict[str, SlimScore] = {}
    evidence: list[_Evidence] = []


class _WrongStep(_Brief):
    step: int | None


class _Usage(Struct, gc=False, frozen=True):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0


class SlimVerdict(_Brief):
    id: str
    status: str
    scores: dict[str, SlimScore] = {}
    weighted: float | None = None
    unjudged: dict[str, str] = {}
    method: str | None = None
    failed_required: list[str] = []
    parts: dict[str, _Part] = {}
    first_wrong_step: _WrongStep | None = None
    missing: dict[str, str] = {}
    evidence: list[_Evidence] = []
    tool_errors: dict[str, str] = {}
    usage: _Usage = _Usage()
    error: str | None = None


def slim_pages(run: StoredRun) -> Iterator[tuple[list[SlimItem], list[SlimVerdict]]]:
    """The items of the latest input with their verdicts, in order, a page at a time."""
    read_item, read_verdict = json.Decoder(SlimItem).decode, json.Decoder(SlimVerdict).decode
    cause = cache(partial(why_undecided, run.folder))
    with closing(RunDatabase.for_reading(run.folder)) as store:
        for page in store.raw_pages():
            items = [read_item(row) for row, _ in page]
            verdicts = [
                read_verdict(stored) if stored else SlimVerdict(item.id, "unscored", error=cause())
                for item, (_, stored) in zip(items, page, strict=True)
            ]
            yield items, verdicts
