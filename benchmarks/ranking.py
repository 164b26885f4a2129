"""How well a third of the pairs reproduces the ranking from all of them, on recorded votes for NFQA.

A seed shuffles the waiting pairs. The votes are those published with Auto-PRE (Chen et al.).
"""

import numpy as np
from common import parser, read_lines
from scipy.stats import kendalltau

from amicus.analysis.leaderboard import Game, leaderboard, most_informative

ROUNDS = 8


def recorded_games(data, judge):
    """Both orders vote; a split or unreadable vote counts a half."""
    votes = {row["id"]: row["winners"][judge] for row in read_lines(data / "recorded" / "nfqa.jsonl")}
    return [
        Game(
            row["system_a"],
            row["system_b"],
            float(np.mean([{"a": 1, "b": 0}.get(vote, 0.5) for vote in votes[row["id"]]])),
            len(row["output_a"]),
            len(row["output_b"]),
            row["group"],
        )
        for row in read_lines(data / "nfqa.jsonl")
    ]


def strengths(games):
    return [row.strength for row in sorted(leaderboard(games, resamples=1), key=lambda row: row.system)]


def choose(waiting, budget):
    played = []
    for done in range(1, ROUNDS + 1):
        pairs = [(game.a, game.b, game.group) for game in waiting]
        chosen = set(most_informative(played, pairs, budget * done // ROUNDS - len(played)))
        played += [waiting[i] for i in sorted(chosen)]
        waiting = [game for i, game in enumerate(waiting) if i not in chosen]
    return played


def main():
    cli = parser(__doc__)
    cli.add_argument("--judge", default="gpt4")
    cli.add_argument("--first-seed", type=int, default=100)
    cli.add_argument("--seeds", type=int, default=100)
    args = cli.parse_args()

    games = recorded_games(args.data, args.judge)
    full, budget = strengths(games), len(games) // 3
    print(f"{budget} of {len(games)} pairs. Full strengths: {np.sort(full)[::-1].round(2)}\n")
    taus = {"most informative": [], "random": []}
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        shuffled = [games[i] for i in np.random.default_rng(seed).permutation(len(games))]
        for name, played in (("most informative", choose(shuffled, budget)), ("random", shuffled[:budget])):
            taus[name].append(kendalltau(full, strengths(played)).statistic)
    print("| choice | mean Kendall | worst | runs at 0.9 or more | runs with the exact ranking |")
    print("|---" * 5 + "|")
    for name, values in taus.items():
        tau = np.array(values)
        reached, exact = np.mean(tau >= 0.9), np.mean(tau > 0.999)
        print(f"| {name} | {tau.mean():.3f} | {tau.min():.3f} | {reached:.0%} | {exact:.0%} |")


if __name__ == "__main__":
    main()
