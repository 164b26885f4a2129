"""Which claims the NLI model is spared."""

from amicus import Item
from amicus.tools.measures.nli.prefilter import SourceWords, prefilter
from amicus.tools.text.claims import claims
from amicus.tools.text.sources import source_sentences

BERTHS = [f"Berth {n} on the north pier is kept for cargo ships." for n in range(100, 140)]


def screened(output, context):
    read, cleared = prefilter(
        claims(output), SourceWords(source_sentences(Item(context=context, output=output)))
    )
    return [claim.said for claim in read], [claim.said for claim in cleared]


def test_a_long_copy_is_mostly_cleared_and_no_claim_is_lost():
    read, cleared = screened(" ".join(BERTHS), " ".join(BERTHS))
    assert 0 < len(read) < len(cleared) and sorted(read + cleared) == BERTHS


def test_suspect_claims_are_read_whatever_the_budget():
    suspects = [
        *(f"A buffet serves hot soup and fresh {food}." for food in ("bread", "fish", "figs", "tea", "eggs")),
        "Berth 900 is kept for cargo.",
        "Berth 139 on the north pier is not kept for cargo ships.",
    ]
    read, _ = screened(" ".join(BERTHS[:5] + suspects), " ".join(BERTHS))
    assert read == suspects


def test_with_a_short_source_every_claim_is_read():
    assert screened(" ".join(BERTHS[:5] * 8), " ".join(BERTHS[:5]))[1] == []
