"""How well `amicus failures` recovers IFEval's broken constraints, and what 10,000 failures cost.

`grade` has a judge give its reasons on answers that break exactly one constraint, `sort` finds and assigns
the kinds, and `report` compares them with the constraints and with clusters of the same reasons' words. Only
the choice of items and `report` read gold/. `scale` needs no data and no model.
"""

import json
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from common import parser, print_row, read_lines
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.special import comb
from scipy.stats import entropy
from scipy.stats.contingency import crosstab

from amicus import Criterion, Judge, Run
from amicus.analysis.resamples import Floats, Ints, codes
from amicus.eval_runs.results.failures import FailureReport, count_kinds, kinds_by_item, require_kinds
from amicus.eval_runs.studies.failures import FailureSorter, kinds_to_fill
from amicus.event_loop import run as run_async
from amicus.item import digest
from amicus.testing import ScriptedJudge

_FOLLOWS = Criterion(
    name="instruction_following",
    definition="The output keeps every explicit constraint of the instruction, exactly as it is stated.",
    scale="pass/fail",
)


def broken_constraints(data: Path) -> dict[str, str]:
    """The constraint of each answer that breaks exactly one, written as FAMILY:NAME."""
    broken = {
        row["id"]: {
            name for name, kept in zip(row["instruction_ids"], row["followed"], strict=True) if not kept
        }
        for row in read_lines(data / "gold" / "ifeval.jsonl")
    }
    return {id_: min(names) for id_, names in broken.items() if len(names) == 1}


def grade(data: Path, folder: Path, size: int, settings: dict) -> None:
    broken = broken_constraints(data)
    rows = [row | {"human": {}} for row in read_lines(data / "ifeval.jsonl") if row["id"] in broken]
    rows = sorted(rows, key=lambda row: digest(row["id"]))[:size]
    Judge(criteria=[_FOLLOWS], mode="plain", concurrency=size, **settings).run(rows, out=folder)


def sort(run: Run, most: int | None, settings: dict) -> FailureReport:
    stored = kinds_to_fill(run, {}, most=most)
    run_async(FailureSorter(run, stored, settings).sort())
    return count_kinds(run, stored)


def word_vectors(texts: list[str]) -> Floats:
    """TF-IDF vectors of unit length, over the words that are in two texts or more."""
    counts = [Counter(re.findall(r"[^\W\d]{2,}", text.lower())) for text in texts]
    spread = Counter(word for count in counts for word in count)
    words = [word for word, texts_with_it in spread.items() if texts_with_it > 1]
    vectors = np.log1p([[count[word] for word in words] for count in counts])
    vectors *= np.log([len(texts) / spread[word] for word in words])
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def adjusted_rand(found: Ints, gold: Ints) -> float:
    table = crosstab(found, gold).count
    both, ours, theirs = (comb(counts, 2).sum() for counts in (table, table.sum(1), table.sum(0)))
    by_chance = ours * theirs / comb(len(gold), 2)
    return (both - by_chance) / ((ours + theirs) / 2 - by_chance)


def normalised_information(found: Ints, gold: Ints) -> float:
    table = crosstab(found, gold).count
    apart = entropy(table.sum(0)) + entropy(table.sum(1))
    return 2 * (apart - entropy(table.ravel())) / apart


def lead(found: Ints, other: Ints, gold: Ints, groups: Ints) -> str:
    """The difference in adjusted Rand, with a jackknife interval. Resampling would repeat rows."""
    subsets = [groups >= 0, *(groups != group for group in set(groups))]
    whole, *rest = (adjusted_rand(found[s], gold[s]) - adjusted_rand(other[s], gold[s]) for s in subsets)
    margin = 1.96 * np.sqrt((len(rest) - 1) * np.var(rest))
    return f"{whole:+.2f} ({whole - margin:.2f} to {whole + margin:.2f})"


def compare(level: str, gold: Ints, found: Ints, tree: Floats, groups: Ints) -> None:
    """Prints the kinds beside as many clusters, and beside the number of clusters that suits gold best."""
    cuts = {size: cut_tree(tree, size).ravel() for size in range(1, min(len(gold), 40))}
    best = max(cuts.values(), key=lambda clusters: adjusted_rand(clusters, gold))
    methods = {"amicus failures": found, "words, as many": cuts[len(set(found))], "words, best number": best}
    for name, labels in methods.items():
        gap = "" if labels is found else lead(found, labels, gold, groups)
        purity = crosstab(labels, gold).count.max(axis=1).sum() / len(gold)
        figures = adjusted_rand(labels, gold), normalised_information(labels, gold), purity
        print_row(f"{len(set(gold))} {level}", name, len(set(labels)), *(f"{x:.2f}" for x in figures), gap)


def report(data: Path, run: Run) -> None:
    counted, kinds, broken = (
        count_kinds(run, require_kinds(run)),
        kinds_by_item(run),
        broken_constraints(data),
    )
    failed = [(item, verdict) for item, verdict in run if item.id in kinds]
    print(f"The judge failed {counted.failed} of {counted.scored}. The kinds took: {counted.usage}")
    for kind in counted.kinds:
        print_row(kind.name, kind.count, dict(Counter(broken[i] for i in kinds if kinds[i] == kind.name)))
    tree = linkage(word_vectors([verdict.scores[_FOLLOWS.name].reason for _, verdict in failed]), "ward")
    found, groups = codes([kinds[item.id] for item, _ in failed]), codes([item.group for item, _ in failed])
    constraints = [broken[item.id] for item, _ in failed]
    print_row("gold", "method", "groups", "adjusted Rand", "NMI", "purity", "lead in adjusted Rand")
    compare("constraints", codes(constraints), found, tree, groups)
    compare("families", codes([name.partition(":")[0] for name in constraints]), found, tree, groups)


class ScriptedSorter(BaseChatModel):
    """Names one kind, and assigns every failure to it. Its tokens are characters over four."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _generate(self, messages: list, *_: object, **__: object) -> ChatResult:
        prompt, kind = messages[0].text, {"name": "wrong delivery date", "definition": "The date is wrong."}
        numbers = map(int, re.findall(r"^Failure (\d+):", prompt, re.MULTILINE))
        assigned = {"assignments": [{"failure": number, "kind": kind["name"]} for number in numbers]}
        text = json.dumps({"kinds": [kind]} if '{"kinds":' in prompt else assigned)
        read, written = len(prompt) // 4, len(text) // 4
        usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text, usage_metadata=usage))])


def scale(size: int, budget: str) -> None:
    """Every reason, input and output is longer than what the judge is shown of it."""
    long = "The parcel was promised for Monday, but the help page says Friday. " * 20
    rows = ({"input": f"{number} {long}", "output": long} for number in range(size))
    with tempfile.TemporaryDirectory() as folder:
        run = Judge(ScriptedJudge(scores="fail", reason=long), criteria=[_FOLLOWS], mode="plain").run(
            rows, out=Path(folder, "run")
        )
        began = time.process_time()
        counted = sort(run, None, {"model": ScriptedSorter(), "budget": budget})
    print({kind.name: kind.count for kind in counted.kinds}, counted.usage)
    print(f"{time.process_time() - began:.1f} s of CPU")


def main() -> None:
    cli = parser(__doc__)
    cli.add_argument("verb", choices=["grade", "sort", "report", "scale"])
    cli.add_argument("--items", type=int, help="default: 100, or 10,000 for scale")
    cli.add_argument("--most", type=int, help="the most kinds")
    cli.add_argument("--budget", default="5m tokens", help="for scale")
    cli.add_argument("--judge")
    cli.add_argument("--base-url")
    given = cli.parse_args()
    folder = given.work / "failures-ifeval"
    settings = {"model": given.judge, "base_url": given.base_url, "timeout": 3600}
    match given.verb:
        case "grade":
            grade(given.data, folder, given.items or 100, settings)
        case "sort":
            print(sort(Run(folder), given.most, settings).model_dump_json(indent=2))
        case "report":
            report(given.data, Run(folder))
        case "scale":
            scale(given.items or 10_000, given.budget)


if __name__ == "__main__":
    main()
