"""The guarantee of `amicus cascade`, on recorded judges' probabilities.

The data set is the population. Each draw takes labelled items from it with replacement and chooses thresholds
on them. The thresholds are then measured on the whole set.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import parser, print_row, read_lines
from scipy.special import betainc

from amicus import Verdict
from amicus.agent.panels.confidence import agrees, confidence_of
from amicus.analysis.chance import reliability
from amicus.analysis.resamples import Floats, codes
from amicus.analysis.thresholds import ERROR_BUDGET, Sample, ThresholdSearch, held_out_chances
from amicus.criterion import Criterion
from amicus.pair import winner_of
from amicus.verdict import Score

ARENA_JUDGES = ("mistral-7b-instruct", "gpt-3.5-turbo", "gpt-4-turbo")
SUMMEVAL_JUDGES = ("deepseek-r1-distill-qwen-32b", "qwen2.5-72b-instruct")
SUMMEVAL_CRITERIA = ("coherence", "consistency", "fluency", "relevance")
DISTANCE = 1
Chooser = Callable[[float], Floats | None]


def population(rows, verdicts, labels, covered) -> Sample:
    return Sample(
        np.array([[confidence_of(verdict, covered) for verdict in each] for each in verdicts], dtype=float),
        np.array(
            [[agrees(v, label, covered) for v in each] for each, label in zip(verdicts, labels, strict=True)]
        ),
        codes([row.get("group", row["id"]) for row in rows]),
    )


def arena(data: Path) -> Sample:
    rows = read_lines(data / "arena.jsonl")
    recorded = {row["id"]: row["p_a"] for row in read_lines(data / "recorded" / "arena.jsonl")}
    chances = [[recorded[row["id"]][judge] for judge in ARENA_JUDGES] for row in rows]
    verdicts = [
        [Verdict(id="", status="scored", p_a=p, winner=winner_of(p)) for p in each] for each in chances
    ]
    return population(rows, verdicts, [row["human"] for row in rows], {})


def summeval(data: Path, name: str) -> Sample:
    def verdict(weights: list[float]) -> Verdict:
        shares = {str(point): weight / sum(weights) for point, weight in enumerate(weights, 1)}
        value = sum(int(point) * share for point, share in shares.items())
        score = Score(value=value, method="logprobs", distribution=shares)
        return Verdict(id="", status="scored", scores={name: score})

    rows = read_lines(data / "summeval.jsonl")
    recorded = {row["id"]: row["probs"] for row in read_lines(data / "recorded" / "summeval.jsonl")}
    verdicts = [[verdict(recorded[row["id"]][judge][name]) for judge in SUMMEVAL_JUDGES] for row in rows]
    covered = {name: (Criterion(name=name, definition=name), DISTANCE)}
    return population(rows, verdicts, [row["human"] for row in rows], covered)


def draw(whole: Sample, groups: int, random: np.random.Generator) -> Sample:
    """Draws whole groups. One that is drawn twice counts as two, as the draws are independent."""
    members = [
        np.flatnonzero(whole.groups == g) for g in random.integers(whole.groups.max() + 1, size=groups)
    ]
    rows = np.concatenate(members)
    return Sample(
        whole.confidence[rows], whole.agrees[rows], np.repeat(np.arange(groups), list(map(len, members)))
    )


def uncorrected(sample: Sample) -> Chooser:
    """Gives each stage the whole error budget and its lowest threshold that passes, and ignores groups."""

    def choose(target: float) -> Floats | None:
        thresholds = np.full(sample.stages, np.inf)
        for stage in range(sample.stages):
            left = sample[sample.kept_by(thresholds) == sample.stages]
            order = np.argsort(-left.confidence[:, stage])
            agreed, disagreed = np.cumsum(left.agrees[order, stage]), np.cumsum(~left.agrees[order, stage])
            passing = order[(agreed > 0) & (betainc(agreed, disagreed + 1, target) <= ERROR_BUDGET)]
            thresholds[stage] = left.confidence[passing, stage].min(initial=np.inf)
        return thresholds if np.isfinite(thresholds).any() else None

    return choose


def outcome(whole: Sample, thresholds: Floats | None, target: float) -> tuple[bool, bool, float, float]:
    """Whether there is a cascade and it keeps the target, and the shares decided and sent to the last."""
    if thresholds is None:
        return False, True, 0, 0
    agreed, _ = whole.kept(thresholds)
    sent = (whole.kept_by(thresholds) >= whole.stages - 1).mean() if np.isfinite(thresholds[-1]) else 0
    return True, agreed.mean() >= target, len(agreed) / len(whole), sent


def measure(name: str, whole: Sample, groups: int, targets: tuple[float, ...], draws: int) -> None:
    random = np.random.default_rng(0)
    samples = [draw(whole, groups, random) for _ in range(draws)]
    methods = {"amicus": lambda sample: ThresholdSearch(sample).choose, "uncorrected": uncorrected}
    for method, prepare in methods.items():
        found = [[outcome(whole, choose(t), t) for t in targets] for choose in map(prepare, samples)]
        for target, means in zip(targets, np.mean(found, axis=0), strict=True):
            print_row(name, target, method, *(f"{mean:.1%}" for mean in means))


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--draws", type=int, default=300)
    arguments = command.parse_args()
    pairs = arena(arguments.data)
    scores = {name: summeval(arguments.data, name) for name in SUMMEVAL_CRITERIA}
    for name, whole in {"arena": pairs, **scores}.items():
        print(f"{name}: alone, the judges agree on {whole.agrees.mean(axis=0).round(3)}")
    print_row("set", "target", "method", "in reach", "guarantee holds", "decided", "sent to the last judge")
    measure("arena", pairs, 500, (0.8, 0.85), arguments.draws)
    for name, whole in scores.items():
        measure(name, whole, 100, (0.7, 0.8), arguments.draws)
    print_row("arena verdicts", "chance", "agreement")
    for found in reliability(*held_out_chances(pairs, ThresholdSearch(pairs).choose(0.8))):
        print_row(found.verdicts, f"{found.chance:.2f}", f"{found.agreement:.2f}")


if __name__ == "__main__":
    main()
