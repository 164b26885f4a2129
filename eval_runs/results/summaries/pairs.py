"""The summary of a run that compared pairs or ranked lists: accuracy, position bias and a leaderboard."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from amicus.agent.tasks.compare import ARRANGEMENTS, for_a
from amicus.analysis.calibration import Curve, HeldOut
from amicus.analysis.consistency import fleiss_kappa, icc
from amicus.analysis.leaderboard import Game, LeaderboardRow, leaderboard
from amicus.eval_runs.pairwise import games
from amicus.eval_runs.results.summaries.totals import Totals, TotalsBuilder
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.notebook_html import table
from amicus.pair import Lineup, Pair, answer_length, winner_of
from amicus.verdict import Verdict, optional_field


class Stability(BaseModel):
    """How consistent the judge is on pairs that it saw in several arrangements.

    `position_bias` is the share of choices for the answer shown first, minus one half.
    """

    pairs: int
    consistency: float
    position_bias: float
    fleiss_kappa: float | None
    icc: float | None


class WinRecord(NamedTuple):
    """The numbers of pairs that a system won, tied and lost."""

    won: int
    tied: int
    lost: int


class PairSummary(Totals):
    """The totals, accuracy and leaderboard of a run of pairs or ranked lists.

    `accuracy` is measured on the pairs that people decided, and a tie counts half. `recall` is that accuracy
    for the pairs whose better answer is `a`, and for those where it is `b`. `held_out` is the test that
    decided whether a calibration was applied, and `notes` says so in words.
    """

    winners: dict[str, int]
    accuracy: float | None
    recall: dict[str, float]
    recall_spread: float | None
    raw: Stability | None
    calibrated: Stability | None
    held_out: HeldOut | None = optional_field()
    notes: list[str] = optional_field([])
    for_review: int
    leaderboard: list[LeaderboardRow]
    records: dict[str, WinRecord]

    def _repr_html_(self) -> str:
        rows = ([s.system, s.strength, *self.records[s.system], s.win_rate] for s in self.leaderboard)
        return super()._repr_html_() + table(["system", "strength", *WinRecord._fields, "win rate"], rows)


def summarise_pairs(run: StoredRun) -> PairSummary:
    """Summarises the latest input of a run that compared pairs or ranked lists."""
    entries = list(LatestInput.of(run))
    verdicts = [verdict for _, verdict in entries]
    pairs = [(row, verdict) for row, verdict in entries if isinstance(row, Pair) and verdict.winner]
    credit = {
        side: [
            0.5 if v.winner == "tie" else float(v.winner == side) for pair, v in pairs if pair.human == side
        ]
        for side in "ab"
    }
    recall = {side: fmean(credits) for side, credits in credit.items() if credits}
    implied = [game for row, v in entries if isinstance(row, Lineup) for game in _implied_games(row, v)]
    played = games(pairs) + implied
    # Wins and ties are counted by `winner`: a judge that contradicts itself gives a tie, whatever `p_a` is.
    decided = games(
        (pair, v.model_copy(update={"p_a": 0.5}) if v.winner == "tie" else v) for pair, v in pairs
    )
    builder, curve = TotalsBuilder(run), run.manifest.debias and run.manifest.debias.curve
    builder.extend(verdicts)
    held_out = run.manifest.debias and run.manifest.debias.held_out
    return PairSummary(
        **dict(builder.totals()),
        winners=Counter(str(verdict.winner) for _, verdict in pairs),
        accuracy=fmean(credit["a"] + credit["b"]) if recall else None,
        recall=recall,
        recall_spread=abs(recall["a"] - recall["b"]) if len(recall) == 2 else None,
        raw=_stability(verdicts, None),
        calibrated=_stability(verdicts, curve) if curve else None,
        held_out=held_out,
        notes=[str(held_out)] if held_out else [],
        for_review=sum(verdict.for_review for verdict in verdicts),
        leaderboard=leaderboard(played) if played else [],
        records=_records(decided + implied),
    )


def _records(played: Sequence[Game]) -> dict[str, WinRecord]:
    results: dict[str, Counter[str]] = defaultdict(Counter)
    for a, b, p_a, *_ in played:
        results[a][winner_of(p_a)] += 1
        results[b][winner_of(1 - p_a)] += 1
    return {system: WinRecord(own["a"], own["tie"], own["b"]) for system, own in results.items()}


def _stability(verdicts: Sequence[Verdict], curve: Curve | None) -> Stability | None:
    several = [verdict.arrangements for verdict in verdicts if len(verdict.arrangements) > 1]
    if not several:
        return None
    table = np.array(
        [[for_a(name, curve(p) if curve else p) for name, p in each.items()] for each in several]
    )
    a_first = [next(iter(ARRANGEMENTS[name].values())) == "a" for name in several[0]]
    # Each order counts the same, however many arrangements have it.
    for_first = [
        np.sign(table[:, np.equal(a_first, first)] - 0.5).mean() * (1 if first else -1)
        for first in (True, False)
    ]
    return Stability(
        pairs=len(table),
        consistency=fmean(len(set(map(winner_of, row))) == 1 for row in table),
        position_bias=fmean(for_first) / 2,
        fleiss_kappa=fleiss_kappa(table),
        icc=icc(table),
    )


def _implied_games(lineup: Lineup, verdict: Verdict) -> Iterator[Game]:
    """Yields a game for each two systems in a ranked list."""
    for a, b in itertools.combinations([id_ for id_ in verdict.scores if id_ in lineup.systems], 2):
        if lineup.systems[a] != lineup.systems[b]:
            p_a = (1 + np.sign(verdict.scores[b].value - verdict.scores[a].value)) / 2
            lengths = answer_length(lineup.outputs[a]), answer_length(lineup.outputs[b])
            yield Game(lineup.systems[a], lineup.systems[b], float(p_a), *lengths, lineup.group_key)
