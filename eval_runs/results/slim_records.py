"""Fast reading of a run for summaries: items and verdicts with only the fields that statistics need.

msgspec skips the long texts without decoding them.
"""

from collections.abc import Iterator
from contextlib import closing
from functools import cache, partial
from typing import Any

from msgspec import Raw, Struct, json

from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.run import StoredRun, why_undecided

_EMPTY_STRING = Raw(b'""')
# An empty text and an empty list are each two characters of JSON.
_EMPTY_LENGTH = 2


class _Slim(Struct, gc=False):
    """The base of the slim records. They hold no cycles, so garbage collection is off, which saves time."""


class SlimItem(_Slim):
    """The fields of an `Item` that summaries use. Its texts stay as undecoded JSON."""

    id: str
    system: str | None = None
    group: str | None = None
    input: Raw = _EMPTY_STRING
    context: Raw = _EMPTY_STRING
    output: Raw = _EMPTY_STRING
    human: dict[str, float | str] = {}
    row_id: Any = None
    target_error: Any = None

    @property
    def source(self) -> bytes | tuple[str]:
        """A key that is equal for items with the same input or, if they have none, the same context."""
        if len(self.input) > _EMPTY_LENGTH:
            return bytes(self.input)
        return bytes(self.context) if len(self.context) > _EMPTY_LENGTH else (self.id,)

    @property
    def has_failed(self) -> bool:
        """Whether the app under test gave an error and no output. See `Item.failure`."""
        return bool(self.target_error) and len(self.output) <= _EMPTY_LENGTH


class SlimScore(_Slim):
    """The fields of a `Score` that summaries use."""

    value: float
    method: str
    label: str | None = None
    judged: float | None = None


class _Evidence(_Slim):
    tool: str = ""


class _Part(_Slim):
    scores: dict[str, SlimScore] = {}
    evidence: list[_Evidence] = []


class _WrongStep(_Slim):
    step: int | None


class _Usage(Struct, gc=False, frozen=True):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0


class SlimVerdict(_Slim):
    """The fields of a `Verdict` that summaries use."""

    id: str
    status: str
    scores: dict[str, SlimScore] = {}
    weighted: float | None = None
    unjudged: dict[str, str] = {}
    method: str | None = None
    failed_required: list[str] = []
    parts: dict[str, _Part] = {}
    first_wrong_step: _WrongStep | None = None
    votes: dict[str, Raw] = {}
    for_review: bool = False
    missing: dict[str, str] = {}
    evidence: list[_Evidence] = []
    tool_errors: dict[str, str] = {}
    usage: _Usage = _Usage()
    error: str | None = None
    abstained: bool = False


def slim_pages(run: StoredRun) -> Iterator[tuple[list[SlimItem], list[SlimVerdict]]]:
    """Yields the items of the run's latest input with their verdicts, in order, a page at a time."""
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
