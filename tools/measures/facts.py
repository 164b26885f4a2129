"""Numbers, dates and names in the output that the source lacks."""

from dataclasses import dataclass
from typing import ClassVar

from amicus.evidence import Evidence, Finding, worst_first
from amicus.item import Item
from amicus.tools.base import Card, NoArguments
from amicus.tools.isolation import in_thread
from amicus.tools.text.claims import claims
from amicus.tools.text.language import non_english_part
from amicus.tools.text.non_claims import is_question
from amicus.tools.text.segments import closest
from amicus.tools.text.source_index import index_source
from amicus.tools.text.sources import NO_SOURCE, supporting_parts, supporting_sentences, user_text

# Each is a search of the whole source, and the judge reads only the first few.
_MOST_PASSAGES = 50


@dataclass(frozen=True)
class Facts:
    """Looks up each number, date and name of the output in the source."""

    card: ClassVar = Card(
        name="facts",
        measures="Finds numbers, dates and names that the source lacks; beats reading when there are many.",
        reading="0 to 1, the share that the source has: anything below 1 deserves a look.",
        blind_spots="a known name in the wrong role; a number worked out from others; lower-case names.",
        cost="none",
        reads=(),
        needs=("input", "context", "reference"),
        exact=True,
        poor=0,
        good=1,
        topics=("faithful", "factual", "consisten"),
        version=3,
    )
    arguments: ClassVar = NoArguments

    async def measure(self, item: Item, arguments: NoArguments) -> Evidence:
        return await in_thread(self._measure, item)

    def _measure(self, item: Item) -> Evidence:
        if not (parts := supporting_parts(item)):
            return Evidence(note=NO_SOURCE, legend={})
        known, asked = index_source("\n".join(part.text for part in parts)), index_source(user_text(item))
        pool, foreign = supporting_sentences(item), non_english_part(item)
        # A question shares the answer's words, and settles nothing.
        pool = [sentence for sentence in pool if not is_question(sentence.text)] or pool
        checked, findings = 0, list[Finding]()
        for claim in claims(item.output_text):
            count, gaps = known.gaps(claim, asked)
            # Other languages capitalise other words.
            kept = [gap for gap in gaps if not foreign or any(map(str.isdigit, gap.span.text))]
            checked += count - len(gaps) + len(kept)
            nearest = closest(claim.said, pool, 1) if kept and len(findings) < _MOST_PASSAGES else []
            for gap in kept:
                note, passage = f"this {gap.kind} {gap.note}", pool[nearest[0]] if nearest else None
                at = Finding.at if gap.sure and not foreign else Finding.in_doubt
                findings.append(at(gap.span, note, passage))
        if not checked:
            note = "No number, date or capitalised name was found."
        else:
            note = f"The source has {checked - len(findings)} of {checked} numbers, dates and names."
        if foreign:
            note = f"The {foreign} is not in English, so only digits were compared."
        return Evidence(
            value=1 - len(findings) / checked if checked else None,
            details={"checked": checked, "missing": len(findings)},
            findings=worst_first(findings),
            note=note,
            legend={},
        )
