"""The tools' speed against plain transformers loops and the bert-score package, in one run.

Time is the process's CPU time, so other work on the machine does not count. Loading is left out.
The same run shows how far the default 8-bit models move the values and their agreement with people.
"""

import time
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
import torch
import transformers
from common import evidence_of, human, parser, print_row, read_items, spearman

from amicus import Item
from amicus.event_loop import as_finished, run
from amicus.tools.measures.likelihood import Likelihood
from amicus.tools.measures.nli import Nli
from amicus.tools.measures.overlap import f_measure
from amicus.tools.measures.similarity import Similarity
from amicus.tools.models.hub import fetch
from amicus.tools.text.claims import claims
from amicus.tools.text.segments import passage_for
from amicus.tools.text.sources import source_sentences

Scorer = Callable[[Sequence[Item]], list[float]]
WARM_UP = [Item(input="Warm up.", output="Warm up.", reference="Warm up.")]


def ours(tool: str) -> Scorer:
    return lambda items: [evidence.value for (evidence,) in evidence_of(items, tool, "summary", cache=False)]


def plain_nli() -> Scorer:
    tokenizer = transformers.AutoTokenizer.from_pretrained(fetch(Nli.model))
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        fetch(Nli.model), dtype=torch.float32
    )

    def support(claim: str, item: Item) -> float:
        premise, _ = passage_for(claim, source_sentences(item, "input"))
        logits = model(**tokenizer(premise, claim, truncation=True, return_tensors="pt")).logits
        return float(logits.softmax(-1)[0, model.config.label2id["entailment"]])

    return lambda items: [fmean(support(c.said, item) for c in claims(item.output)) for item in items]


def plain_likelihood() -> Scorer:
    tokenizer = transformers.AutoTokenizer.from_pretrained(fetch(Likelihood.model))
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(fetch(Likelihood.model))

    def both(item: Item) -> float:
        labels = tokenizer(item.output, return_tensors="pt").input_ids
        sources = [
            tokenizer(text, truncation=True, return_tensors="pt") for text in [item.input, *item.reference]
        ]
        losses = [model(**source, labels=labels).loss for source in sources]
        return -float(losses[0])

    return lambda items: [both(item) for item in items]


def our_bertscore(items: Sequence[Item]) -> list[float]:
    async def one(position: int, item: Item) -> tuple[int, float]:
        return position, f_measure(*await Similarity().bertscore(item))

    async def every() -> list[float]:
        results = [result async for result in as_finished((one(*entry) for entry in enumerate(items)), 32)]
        return [value for _, value in sorted(results)]

    return run(every())


def their_bertscore() -> Scorer:
    from bert_score import BERTScorer

    scorer = BERTScorer(model_type=Similarity.model, num_layers=10)
    return lambda items: scorer.score([i.output for i in items], [i.reference[0] for i in items])[2].tolist()


def timed(scorer: Scorer, items: Sequence[Item]) -> tuple[float, np.ndarray]:
    scorer(WARM_UP)
    began = time.process_time()
    values = scorer(items)
    return time.process_time() - began, np.array(values)


def main() -> None:
    pairs = {
        "bertscore": (our_bertscore, their_bertscore),
        "nli": (ours("nli"), plain_nli),
        "likelihood": (ours("likelihood"), plain_likelihood),
    }
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=160)
    arguments.add_argument("--only", choices=pairs, nargs="*", default=list(pairs))
    given = arguments.parse_args()
    items = read_items(given.data, "summeval", given.rows)
    people = human(items, ["coherence", "consistency", "fluency", "relevance"])
    torch.set_grad_enabled(False)
    for name in given.only:
        fast, values = timed(pairs[name][0], items)
        slow, expected = timed(pairs[name][1](), items)
        agreement = [spearman(np.tile(column[:, None], 4), people) for column in (values, expected)]
        print_row(
            name,
            f"{fast:.0f} s against {slow:.0f} s: {slow / fast:.2f}×",
            f"mean difference {np.abs(values - expected).mean():.4f}",
            f"Spearman {agreement[0]:.3f} against {agreement[1]:.3f}",
        )


if __name__ == "__main__":
    main()
