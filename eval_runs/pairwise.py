"""Runs a comparison of pairs: calibrates against position bias, and picks the most informative pairs."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
from pydantic import BaseModel

from amicus.agent.build import single_grader
from amicus.agent.engine import Engine
from amicus.agent.notices import log
from amicus.agent.setup import PairSetup
from amicus.agent.tasks.base import Task
from amicus.agent.tasks.compare import ARRANGEMENTS, CompareTask, Debias
from amicus.agent.tasks.score import ScoreTask
from amicus.agent.trace import Sink
from amicus.analysis.calibration import FITS, Curve, HeldOut, calibrate
from amicus.analysis.leaderboard import Game, most_informative
from amicus.analysis.resamples import codes
from amicus.errors import InputError, RunStopped, unknown
from amicus.eval_runs.batch import grade_in_order, numbered
from amicus.eval_runs.estimate import Work
from amicus.file_writer import FileKind
from amicus.options import option
from amicus.pair import Pair
from amicus.user_files import read_stored
from amicus.verdict import Verdict

FORMAT_VERSION = 1
_MIN_SAMPLE = 10
_ROUNDS = 8


class Calibration(BaseModel):
    """A calibration file: the curve that corrects one judge's position bias, fitted on `pairs` pairs.

    There is no curve if it did not improve consistency on held-out pairs. Files of earlier releases lack
    `held_out`.
    """

    version: int = FORMAT_VERSION
    judge: str
    method: Debias
    pairs: int
    curve: Curve | None
    held_out: HeldOut | None = None


def _load(path: Path) -> Calibration:
    return read_stored(Calibration, path, "calibration file")


_FILE = FileKind("a calibration", _load)


@dataclass(frozen=True)
class PairwiseRun:
    """Compares pairs, with the options of `Judge.acompare`. Raises `InputError` for a bad `debias`."""

    engine: Engine
    debias: Debias
    calibration: str | Path | None
    sample: int
    max_pairs: int | None
    confidence: bool = False
    on_event: Sink | None = None

    def __post_init__(self) -> None:
        if self.debias not in get_args(Debias):
            raise unknown(option("debias"), self.debias, get_args(Debias))
        if self._calibrates:
            single_grader(self.engine, option("debias", self.debias))

    @property
    def _judge(self) -> str:
        return self.engine.describe(ScoreTask()).judge.model

    @property
    def _calibrates(self) -> bool:
        return self.debias in FITS

    @property
    def _arrangements(self) -> tuple[str, ...]:
        return ("given", "exchanged") if self.debias == "swap" else ("given",)

    @property
    def _sample_size(self) -> int:
        return max(self.sample, _MIN_SAMPLE)

    def task(self, fitted: Calibration | None = None, earlier: Mapping[str, Verdict] | None = None) -> Task:
        """Returns the task for one pair. `earlier` has the verdicts of the calibration's sample."""
        how = PairSetup(
            arrangements=self._arrangements,
            confidence=self.confidence,
            curve=fitted.curve if fitted else None,
            held_out=fitted.held_out if fitted else None,
        )
        return CompareTask(how, earlier or {})

    def expected_work(self, pairs: Sequence[Pair]) -> Iterator[Work]:
        """Yields the work to estimate. The first pairs stand in for those that the run will pick."""
        reused = self.calibration and Path(self.calibration).exists()
        sampled = self._sample_size if self._calibrates and not reused else 0
        for number, pair in enumerate(pairs[: max(self.max_pairs or len(pairs), sampled)]):
            yield Work(pair, len(ARRANGEMENTS if number < sampled else self._arrangements))

    async def run(self, pairs: Sequence[Pair], out: Path) -> list[Verdict]:
        """Grades the pairs into the folder `out`. With `max_pairs`, picks them in rounds, by the results."""
        if self.max_pairs and not all(pair.system_a and pair.system_b for pair in pairs):
            raise InputError("Choosing pairs needs to know the systems: give every row its system.")
        task = self.task(*await self._calibrate(pairs, out)) if self._calibrates else self.task()
        if not self.max_pairs or self.max_pairs >= len(pairs):
            return await self._grade(task, pairs, out)
        chosen: list[Pair] = []
        verdicts: list[Verdict] = []
        waiting = list(pairs)
        for round_ in range(1, _ROUNDS + 1):
            if count := self.max_pairs * round_ // _ROUNDS - len(chosen):
                options = [(pair.system_a or "", pair.system_b or "", pair.group_key) for pair in waiting]
                picks = set(most_informative(games(zip(chosen, verdicts, strict=True)), options, count))
                chosen += [waiting[i] for i in sorted(picks)]
                waiting = [pair for i, pair in enumerate(waiting) if i not in picks]
                verdicts = await self._grade(task, chosen, out)
        return verdicts

    async def _grade(self, task: Task, pairs: Sequence[Pair], out: Path) -> list[Verdict]:
        return await grade_in_order(self.engine, task, numbered(pairs), out, self.on_event)

    async def _calibrate(self, pairs: Sequence[Pair], out: Path) -> tuple[Calibration, dict[str, Verdict]]:
        """Returns the stored calibration, or fits one on a sample and also returns the sample's verdicts."""
        path = Path(self.calibration or out / "calibration.json")
        if self.calibration and path.exists() and not (out / "calibration").exists():
            return self._reuse(path), {}
        if len(pairs) < _MIN_SAMPLE:
            raise InputError(
                f"{option('debias', self.debias)} needs {_MIN_SAMPLE} pairs or more. "
                f"Use {option('debias', 'swap')}."
            )
        if not path.exists():
            _FILE.check(path)
        sample = random.Random(0).sample(list(pairs), min(self._sample_size, len(pairs)))
        how = PairSetup(arrangements=tuple(ARRANGEMENTS), confidence=self.confidence, curve=None)
        task = CompareTask(how)
        if not (out / "calibration").exists():
            # One pair shows whether the judge gives probabilities, before the rest is paid for.
            self._check_probabilities(await self._grade(task, sample[:1], out / "calibration"))
        verdicts = [v for v in await self._grade(task, sample, out / "calibration") if v.arrangements]
        self._check_probabilities(verdicts)
        if len(verdicts) < _MIN_SAMPLE:
            raise RunStopped(
                f"Only {len(verdicts)} pairs of the sample were judged; see {out / 'calibration'}."
            )
        if not path.exists():
            _FILE.write(path, self._fit(sample, verdicts).model_dump_json() + "\n")
        return self._reuse(path), {verdict.id: verdict for verdict in verdicts}

    def _fit(self, sample: Sequence[Pair], verdicts: Sequence[Verdict]) -> Calibration:
        groups = {pair.id: pair.group_key for pair in sample}
        asked = np.array([[verdict.arrangements[name] for name in ARRANGEMENTS] for verdict in verdicts])
        curve, held_out = calibrate(FITS[self.debias], asked, codes([groups[v.id] for v in verdicts]))
        return Calibration(
            judge=self._judge, method=self.debias, pairs=len(verdicts), curve=curve, held_out=held_out
        )

    def _check_probabilities(self, verdicts: Sequence[Verdict]) -> None:
        if {verdict.method for verdict in verdicts} == {"fitted"}:
            raise InputError(
                f"{option('debias', self.debias)} has nothing to correct: these pairs are decided from their "
                f"evidence, which has no order. Use {option('debias', 'swap')}."
            )
        if {verdict.method for verdict in verdicts} == {"single"} and not self.confidence:
            raise InputError(
                f"{option('debias', self.debias)} needs logprobs or samples, "
                f"and {self._judge} gives no logprobs. "
                f"Add {option('samples', 10)} with a new {option('out')}, or use {option('debias', 'swap')}."
            )

    def _reuse(self, path: Path) -> Calibration:
        stored = _load(path)
        if (stored.judge, stored.method) != (self._judge, self.debias):
            raise InputError(f"{path} was made for {stored.judge} with {option('debias', stored.method)}.")
        if not stored.held_out:
            log.warning("%s was never tested on held-out pairs. To fit and test one, name a new file.", path)
        elif not stored.curve:
            log.warning("%s To ask both orders, use %s.", stored.held_out, option("debias", "swap"))
        return stored


def games(entries: Iterable[tuple[Pair, Verdict]]) -> list[Game]:
    """Returns each decided pair between two different, named systems as a game for the leaderboard."""
    return [
        Game(pair.system_a, pair.system_b, verdict.p_a, *pair.lengths, pair.group_key)
        for pair, verdict in entries
        if pair.system_a and pair.system_b and pair.system_a != pair.system_b and verdict.p_a is not None
    ]
