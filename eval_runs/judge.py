"""The public `Judge`. It reads the arguments and the items, and leaves grading to `agent/engine.py`."""

import asyncio
import itertools
import tempfile
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from amicus import event_loop
from amicus.agent.build import build
from amicus.agent.engine import Engine, concurrency_of, fields_named_by
from amicus.agent.models.limits.budget import Budget
from amicus.agent.notices import Notices
from amicus.agent.spec import Mode, Spec
from amicus.agent.tasks.compare import Debias
from amicus.agent.tasks.rank import RankTask
from amicus.agent.tasks.score import ScoreTask
from amicus.agent.trace import Sink, Trace
from amicus.criterion import Criterion
from amicus.errors import InputError, needs_extra
from amicus.eval_runs.batch import grade_in_order, numbered, stream_batch
from amicus.eval_runs.datasets.attachments import Attacher
from amicus.eval_runs.datasets.field_mapper import FieldMapper
from amicus.eval_runs.datasets.loader import Source, collect_async, read_rows, to_row, with_used_fields
from amicus.eval_runs.datasets.pairs import read_lineups, read_pairs
from amicus.eval_runs.datasets.stream_reader import ItemReader
from amicus.eval_runs.estimate import Estimate, Work, estimate_run
from amicus.eval_runs.results.run import Run
from amicus.eval_runs.runners.selection import runner_for
from amicus.eval_runs.store.folder import predates_files
from amicus.eval_runs.store.other_runs import other_scores
from amicus.events import Decided
from amicus.item import Item
from amicus.item_files import Origin
from amicus.options import option
from amicus.process_state import per_process
from amicus.prompts.rubric_files import GENERAL, built_in_rubrics
from amicus.rubric import Rubric
from amicus.tools.base import Tool
from amicus.verdict import Verdict

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from amicus.eval_runs.chat.session import Session
    from amicus.eval_runs.runners.live.run import LiveRun

Folder = str | Path
T = TypeVar("T")

_SCORE = ScoreTask()


class Judge:
    """A model, a rubric and the tools that the model may consult.

    A setting that is left out comes from the environment, then from `amicus.toml`. Every async method but
    `astream` has a synchronous version, and both work inside a running event loop.

    Args:
        model: A name at an OpenAI-compatible endpoint, `local` (the default) or `local:NAME` for the embedded
            judge, or any LangChain chat model.
        rubric: A built-in name, a YAML file, a dict or a `Rubric`. Scoring needs this or `criteria`.
        criteria: Each a `Criterion`, or written as "name: what it means".
        scale: For written criteria: "1-5" (the default), "pass/fail", or labels from worst to best.
        panel: A panel file or a list of judges, in place of `model`.
        tools: Names, Python files, functions or LangChain tools, or "none". By default, the rubric's.
            An item's files bring further tools, except with "none" or an empty list.
        files: Files or folders that every item's tools may open. "none" ignores the items' field `files`.
        files_root: A folder in which items may name files, beside that of their data file.
        mode: Who picks the tools: the judge ("agent", the default), the plan ("fusion") or nobody ("plain").
        plan: Your own plan's text, in place of the one that the judge writes.
        prompts: A folder of templates that replace the built-in ones.
        fit: A file of fitted weights, or "none" for no weights at all.
        with_runs: The folders of other judges' runs that the fit takes as inputs.
        samples: How many replies to average if the model gives no logprobs.
        max_steps: The most rounds of tool calls for an item. By default 3, 8 with files, 20 with a folder.
        base_url, api_key: The endpoint and its key. An empty key means that none is sent.
        concurrency, rpm, tpm: The most requests at once, requests a minute and tokens a minute.
        budget: A hard stop, in dollars or as "500k tokens".
        price: Dollars for a million tokens in, and for a million out.
        timeout: Seconds for a whole request.
        cache: True reuses the replies that other runs with it got in the last 24 hours. By default only
            local models' results are kept on disk, and with False nothing is.
        batch_api: Send the requests of a batch through OpenAI's Batch API.
        ray: The address of a Ray cluster on which to grade batches.
        otel: Export spans and scores by OpenTelemetry.
        on_event: Called with each event of each trace.
        **settings: Any other field of the spec, such as `criteria_from` (the field with each item's own
            criteria), `turns` (grade each turn of a conversation), `thinking` (grade the writer's thinking
            too), `confidence` (have the judge state how sure it is) or `tool_timeout` (seconds for one call
            of a tool).

    Raises:
        InputError: An argument, a setting or a file that one names is wrong.
    """

    def __init__(
        self,
        model: "str | BaseChatModel | None" = None,
        *,
        rubric: str | Path | Mapping[str, Any] | Rubric | None = None,
        criteria: str | Sequence[str | Criterion] = (),
        scale: str | None = None,
        panel: str | Path | Sequence[str] | None = None,
        tools: str | Sequence[object] | None = None,
        files: str | Path | Sequence[str | Path] = (),
        files_root: Folder | None = None,
        mode: Mode | None = None,
        plan: str | None = None,
        prompts: Folder | None = None,
        fit: str | Path | None = None,
        with_runs: Sequence[Folder] = (),
        samples: int | None = None,
        max_steps: int | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        concurrency: int | None = None,
        rpm: float | None = None,
        tpm: float | None = None,
        budget: float | str | Budget | None = None,
        price: tuple[float, float] | str | None = None,
        timeout: float | None = None,
        cache: bool | None = None,
        batch_api: bool = False,
        ray: str | None = None,
        otel: bool = False,
        on_event: Sink | None = None,
        **settings: Any,
    ) -> None:
        given = {name: value for name, value in locals().items() if name in Spec.model_fields}
        self._spec = spec = Spec.resolve(model, **given | settings | {"with_runs": other_scores(with_runs)})
        self._attacher = Attacher.of(spec.files, spec.files_root)
        self._engine = per_process(lambda: build(spec))
        loaded = self._engine().spec
        self.rubric: Rubric = loaded.rubric
        self.tools: list[Tool] = loaded.tools
        runner_for(spec)  # So that a bad choice is refused before any item is read.
        self._on_event = _with_telemetry(self._engine(), on_event) if otel else on_event
        self._named = fields_named_by(self._engine())
        self._notices, self._fields = Notices(), FieldMapper({}, self._named, self.rubric.reads_output)
        self._numbers = itertools.count(1)
        # This bounds memory: an item inside the graph takes a hundred times as much as one that waits here.
        self._in_flight = per_process(lambda: asyncio.Semaphore(2 * concurrency_of(self._engine())))

    def __repr__(self) -> str:
        return f"Judge({self._engine().name!r}, rubric={self.rubric.name!r})"

    async def ascore(self, item: Item | Mapping[str, Any]) -> Verdict:
        """Grade one `Item`, or a mapping of its fields. If the judge cannot, the verdict is unscored.

        Raises `InputError` for a bad item, a missing rubric or an endpoint that refuses the setup, and
        `RunStopped` if no item can be judged for now, as when the budget is spent.
        """
        return await event_loop.arun(self._score(self._item(item)))

    def score(self, item: Item | Mapping[str, Any]) -> Verdict:
        """The synchronous version of `ascore`, with the same arguments, result and errors."""
        return event_loop.run(self.ascore(item))

    def _item(self, item: Item | Mapping[str, Any]) -> Item:
        named = self._fields.convert(item, "The item") if isinstance(item, Mapping) else item
        return to_row(named, Item, "The item", next(self._numbers))

    async def _score(self, item: Item) -> Verdict:
        self._require_rubric()
        item = await self._attacher.attach_in_thread(item, "The item")
        planning = Trace(None, self._on_event, self._notices)
        plan = await self._engine().plan(planning) if self._engine().uses_plan(item) else ""
        trace = Trace(item.id, self._on_event, self._notices)
        async with self._in_flight():
            verdict = await self._engine().grade(_SCORE, item, plan, trace)
        trace.emit(Decided(verdict=verdict))
        return verdict

    def astream(
        self, items: Source, *, out: Folder | None = None, limit: int | None = None
    ) -> AsyncGenerator[Verdict]:
        """Yield a verdict for every item, as each finishes.

        `items` is a file, a data frame, an iterable of items or mappings (sync or async), or a `Mapped`. With
        the folder `out` the run is stored, and resumes. `limit` takes only the first rows.

        Raises as `ascore` does, and `InputError` if `out` is in use or holds a run with another setup.
        """
        self._require_rubric()
        return event_loop.relay(self._stream(items, out, limit))

    async def abatch(
        self, items: Source, *, out: Folder | None = None, limit: int | None = None
    ) -> list[Verdict]:
        """A list of the verdicts, in input order. The arguments and errors are those of `astream`."""
        rows = await _read(lambda source, limit: list(self._items(source, limit, out)), items, limit)
        return await event_loop.arun(grade_in_order(self._engine(), _SCORE, rows, out, self._on_event))

    def batch(self, items: Source, *, out: Folder | None = None, limit: int | None = None) -> list[Verdict]:
        """The synchronous version of `abatch`, with the same arguments, result and errors."""
        return event_loop.run(self.abatch(items, out=out, limit=limit))

    async def arun(self, items: Source, *, out: Folder, limit: int | None = None) -> Run:
        """Grade into the folder `out`, holding no verdicts in memory, and return the `Run`.

        The arguments and errors are those of `astream`.
        """

        async def drain() -> None:
            async with aclosing(self._stream(items, out, limit)) as stream:
                async for _ in stream:
                    pass

        await event_loop.arun(drain())
        return Run(out)

    def run(self, items: Source, *, out: Folder, limit: int | None = None) -> Run:
        """The synchronous version of `arun`, with the same arguments, result and errors."""
        return event_loop.run(self.arun(items, out=out, limit=limit))

    async def acompare(
        self,
        pairs: Source,
        *,
        out: Folder | None = None,
        limit: int | None = None,
        debias: Debias = "swap",
        calibration: str | Path | None = None,
        sample: int = 100,
        max_pairs: int | None = None,
        confidence: bool = False,
    ) -> list[Verdict]:
        """Pick the better output of each pair, and return the verdicts in the pairs' order.

        Args:
            pairs: Pairs, or items, of which those that share a group are paired with each other.
            out, limit: As in `astream`, whose errors this also raises.
            debias: Against position bias: "swap", "calibra", "pride" or "none".
            calibration: The file of a calibration to reuse, or to write if it is new.
            sample: How many pairs to calibrate on.
            max_pairs: Judge only this many pairs, chosen to tell the systems apart.
            confidence: Also ask the judge to state how sure it is.
        """
        from amicus.eval_runs.pairwise import PairwiseRun

        confidence = confidence or self._spec.confidence
        run = PairwiseRun(self._engine(), debias, calibration, sample, max_pairs, confidence, self._on_event)
        read = partial(read_pairs, attacher=attacher_of(self, out))
        rows = await _read(read, with_used_fields(pairs, self._named), limit)
        with tempfile.TemporaryDirectory() as scratch:
            return await event_loop.arun(run.run(rows, Path(out or scratch)))

    def compare(self, pairs: Source, **options: Any) -> list[Verdict]:
        """The synchronous version of `acompare`, with the same arguments, result and errors."""
        return event_loop.run(self.acompare(pairs, **options))

    async def arank(
        self, items: Source, *, out: Folder | None = None, limit: int | None = None
    ) -> list[Verdict]:
        """A verdict for each group, whose scores are its items' mean ranks by id, best first.

        The arguments and errors are those of `astream`.
        """
        read = partial(read_lineups, attacher=attacher_of(self, out))
        rows = numbered(await _read(read, with_used_fields(items, self._named), limit))
        return await event_loop.arun(grade_in_order(self._engine(), RankTask(), rows, out, self._on_event))

    def rank(self, items: Source, *, out: Folder | None = None, limit: int | None = None) -> list[Verdict]:
        """The synchronous version of `arank`, with the same arguments, result and errors."""
        return event_loop.run(self.arank(items, out=out, limit=limit))

    def session(
        self, id: str | None = None, *, run: Folder | None = None, item: str | None = None
    ) -> "Session":
        """A `Session`: a conversation with this judge. The same `id` resumes it.

        `item` is the id of an item to open, from the folder `run`. Raises `InputError` for a panel, or if the
        run or the item does not exist.
        """
        from amicus.eval_runs.chat.graders import chat_grader
        from amicus.eval_runs.chat.session import Session

        return Session(chat_grader(self._engine(), self._spec), id, run, item, self._on_event, self._attacher)

    def estimate(self, items: Source, *, out: Folder | None = None, limit: int | None = None) -> Estimate:
        """The requests, tokens, cost and time of grading what `out` has not scored yet. Sends nothing.

        The arguments are those of `astream`. Raises `InputError` for a bad item or a missing rubric.
        """
        works = (Work(item) for _, item in self._items(items, limit, out))
        return estimate_run(self._engine(), _SCORE, works, out)

    def estimate_compare(
        self,
        pairs: Source,
        *,
        out: Folder | None = None,
        limit: int | None = None,
        debias: Debias = "swap",
        calibration: str | Path | None = None,
        sample: int = 100,
        max_pairs: int | None = None,
    ) -> Estimate:
        """Like `estimate`, for what `acompare` would do with these arguments."""
        from amicus.eval_runs.pairwise import PairwiseRun

        run = PairwiseRun(self._engine(), debias, calibration, sample, max_pairs, self._spec.confidence)
        works = run.expected_work(
            read_pairs(with_used_fields(pairs, self._named), limit, attacher_of(self, out))
        )
        return estimate_run(self._engine(), run.task(), works, out)

    def _require_rubric(self) -> None:
        if self.rubric is GENERAL:
            raise InputError(
                f"Give a rubric ({', '.join(built_in_rubrics())}, or a YAML file) "
                "or criteria written as 'name: what it means'."
            )

    def _items(self, items: Source, limit: int | None, out: Folder | None) -> Iterable[tuple[str, Item]]:
        self._require_rubric()
        rows = read_rows(with_used_fields(items, self._named), Item, self.rubric.reads_output)
        attacher = attacher_of(self, out)
        return ((where, attacher.attach(item, where)) for where, item in itertools.islice(rows, limit))

    async def _stream(self, items: Source, out: Folder | None, limit: int | None) -> AsyncGenerator[Verdict]:
        rows = self._items(await event_loop.on_callers_loop(collect_async(items, limit)), limit, out)
        async with aclosing(stream_batch(self._engine(), _SCORE, rows, out, self._on_event)) as verdicts:
            async for verdict in verdicts:
                yield verdict


def engine_of(judge: Judge) -> Engine:
    """Returns the engine behind a `Judge`, for the parts of Amicus that are built on it."""
    return judge._engine()


def named_fields(judge: Judge) -> set[str]:
    """Returns the item fields that the judge's tools, checks and rubric name."""
    return fields_named_by(engine_of(judge))


def attacher_of(judge: Judge, out: Folder | None = None) -> Attacher:
    """Returns what attaches files to the rows of one batch, which may resume the run in `out`."""
    if out and not judge._attacher.ignores_column and predates_files(Path(out)):
        notice = (
            f"{out} was begun by an earlier Amicus, so the field `files` stays plain data in it. "
            f"For the judge to open the files, choose another {option('out')}."
        )
        return replace(judge._attacher, ignores_column=True, notice=notice)
    return judge._attacher.fresh()


def item_from(judge: Judge, fields: Mapping[str, Any], origin: Origin) -> Item:
    """Returns the item for fields that the user did not write, so that its paths stay within `origin`."""
    return judge._item(fields).with_origin(origin)


def row_reader(
    judge: Judge, columns: Mapping[str, str], origin: Origin | None = None, out: Folder | None = None
) -> ItemReader:
    """Returns a reader that turns single records into items for this judge. `columns` renames fields.

    Without an `origin`, the records are requests. `out` is the folder of the run that they go to.
    """
    judge._require_rubric()
    fields = FieldMapper(columns, named_fields(judge), judge.rubric.reads_output)
    return ItemReader(fields, attacher_of(judge, out), origin)


def live_run(judge: Judge, out: Path) -> AbstractAsyncContextManager["LiveRun"]:
    """Opens a run in the folder `out` that grades items as they arrive."""
    from amicus.eval_runs.runners.live.run import open_live

    return open_live(engine_of(judge), _SCORE, out, judge._on_event)


async def _read(reader: Callable[[Source, int | None], T], source: Source, limit: int | None) -> T:
    """Reads the rows on the caller's thread, to which a source such as a database cursor may be bound."""
    return await event_loop.on_callers_thread(partial(reader, await collect_async(source, limit), limit))


def _with_telemetry(engine: Engine, then: Sink | None) -> Sink:
    try:
        from amicus.eval_runs.telemetry import Telemetry
    except ImportError:
        raise needs_extra(option("otel"), "otel") from None
    return Telemetry(engine, then)
