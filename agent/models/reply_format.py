"""The lines that a verdict must contain. Prompts, readers and constrained decoding all follow it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from amicus.criterion import Criterion
from amicus.rubric import Rubric
from amicus.scale import Better, Scale

CALL = "Call: "
NOT_APPLICABLE = "N/A"
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Slot:
    """One value to fill in, written `Score[name]: 4`. Any may be `unknown`, and an `optional` one N/A.

    `hint` describes the values, where listing them would not do. `mark` follows the keyword.
    """

    name: str
    scale: Scale
    keyword: str = "Score"
    optional: bool = False
    hint: str = ""
    mark: str = ""
    better: Better = "higher"

    @classmethod
    def of(cls, criterion: Criterion, part: str = "") -> "Slot":
        """The slot for a criterion of the whole item, or of one `part` of it."""
        name = f"{criterion.name}, {part}" if part else criterion.name
        return cls(name, criterion.scale, optional=criterion.optional, better=criterion.better)

    @property
    def lead(self) -> str:
        """The start of the line, up to its colon."""
        return f"{self.keyword}{self.mark}[{self.name}]:" if self.name else f"{self.keyword}{self.mark}:"

    @property
    def allowed(self) -> str:
        """The values that the line may have, in words."""
        values = self.hint or " or ".join(self.scale.points)
        if self.scale.kind == "numeric":
            values = f"a whole number from {self.scale.low:g} to {self.scale.high:g}"
        return f"{values} or {NOT_APPLICABLE}" if self.optional else values


CONFIDENCE = Slot("your confidence", Scale.model_validate("0-100"))


def step_slot(steps: int) -> Slot:
    """Asks for the first wrong step of a run. Its line reads the same however many there are."""
    scale = Scale.model_validate(["none", *range(1, steps + 1)])
    return Slot("first wrong", scale, "Step", hint="its number, or none")


@dataclass(frozen=True)
class ReplyFormat:
    """The lines of a verdict. All of `slots` are required, and the line for the first wrong `step` is not.

    `graded` has the words of the texts that the judge is shown. See `scoring/injection.py`.
    """

    slots: tuple[Slot, ...]
    step: Slot | None = None
    graded: str = field(default="", repr=False)

    @classmethod
    def for_rubric(cls, rubric: Rubric) -> "ReplyFormat":
        """The lines that are the same for every item."""
        slots = tuple(Slot.of(criterion) for criterion in rubric.judged.criteria if not criterion.each)
        return cls(slots, step_slot(1) if rubric.first_wrong_step else None)

    @property
    def asks_confidence(self) -> bool:
        """Whether the last line states how sure the judge is of its scores."""
        return self.slots[-1:] == (CONFIDENCE,)

    @property
    def mark(self) -> str:
        """What each line has after its keyword, if anything."""
        return self.slots[0].mark if self.slots else ""

    @property
    def is_ranking(self) -> bool:
        """Whether each point must be given to exactly one slot."""
        return all(slot.keyword == "Rank" for slot in self.slots)

    @property
    def template(self) -> str:
        """The lines as the prompt shows them."""
        return "\n".join(f"{slot.lead} <{slot.allowed}>" for slot in filter(None, (self.step, *self.slots)))

    def grammar(self, tools: Sequence[str], must_call: bool) -> str:
        """A GBNF grammar that admits only calls of these tools, or a whole verdict."""
        verdict = ' "\\n" '.join(
            f"{_any_of([f'Reason[{slot.name}]: ' if slot.name else 'Reason: '])} reason "
            f"{_any_of([slot.lead + ' '])} {_any_of([*slot.scale.points, UNKNOWN])}"
            for slot in self.slots
        )
        root = "verdict" if not tools else "calls" if must_call else "calls | verdict"
        rules = [f"root ::= {root}", f"verdict ::= {verdict}", 'reason ::= [^\\n]{8,160} "\\n"']
        if tools:
            rules.append(f'calls ::= call ("\\n" call){{0,{len(tools) - 1}}}')
            rules.append(f"call ::= {_any_of(CALL + name for name in tools)}")
        return "\n".join(rules)


def _any_of(texts: Iterable[str]) -> str:
    return f"({' | '.join(json.dumps(text, ensure_ascii=False) for text in texts)})"
