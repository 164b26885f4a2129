"""A generated question, the checks that code makes of it, and the file that holds them."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from amicus.errors import InputError, invalid
from amicus.evidence import Excerpt
from amicus.file_writer import FileKind, read_start
from amicus.tools.files.search_terms import terms
from amicus.tools.text.segments import STOP_WORDS, count_words
from amicus.tools.text.unicode import Normalized, normalize
from amicus.user_files import read_text

ONE_PASSAGE, TWO_PASSAGES = "one_passage", "two_passages"
FALSE_PREMISE, UNANSWERABLE = "false_premise", "unanswerable"

# The share of their terms that two questions have in common if one nearly repeats the other.
_NEAR_REPEAT = 0.75
_FEWEST_QUOTED_WORDS = 3
_STOP_TERMS = frozenset(terms(" ".join(STOP_WORDS)))


class QuotedPassage(Excerpt):
    """A passage, and the words in it that support a reference."""

    quote: str


class Question(BaseModel):
    """A row of the file. The defaults are for rows that the user adds."""

    id: str | int | None = None
    input: str = ""
    goal: str | None = None
    reference: str | list[str] = ""
    question_type: str = ""
    document: str = ""
    generated: bool = False
    # Not `context`, which a judge takes for what the app itself retrieved.
    reference_passages: list[QuotedPassage] = []

    def likeness(self, other: "Question") -> float:
        """The share of the two questions' terms that both have."""
        shared = len(self._terms & other._terms)
        return shared / max(len(self._terms) + len(other._terms) - shared, 1)

    def repeats(self, other: "Question") -> bool:
        """Whether it has nearly the same words, or is of the same type and rests on the same quotations."""
        if self.id == other.id or self.likeness(other) >= _NEAR_REPEAT:
            return True
        if self.question_type != other.question_type or not self._quotes:
            return False
        return all(any(own in quote or quote in own for quote in other._quotes) for own in self._quotes)

    @cached_property
    def _terms(self) -> frozenset[int]:
        return frozenset(terms(normalize(self.input))) - _STOP_TERMS

    @cached_property
    def _quotes(self) -> list[str]:
        return [_bare(passage.quote) for passage in self.reference_passages]


def find_quote(quote: str, text: str) -> str | None:
    """The quotation as the text has it, or None. Spacing, case, typography and emphasis may differ."""
    wanted, searched = _bare(quote).strip('"'), Normalized(text, _bare)
    start = searched.text.find(wanted)
    if start < 0 or count_words(quote) < _FEWEST_QUOTED_WORDS:
        return None
    return searched.span(start, start + len(wanted)).text


def _bare(text: str) -> str:
    return re.sub(r"[\s*`]", "", normalize(text)).casefold()


def has_generated_rows(path: Path) -> bool:
    """Whether this is a file that `amicus generate` wrote."""
    return path.suffix.lower() == ".jsonl" and bool(re.search(rb'"generated":\s*true', read_start(path)))


_KIND = FileKind("a file of generated questions", has_generated_rows)


class QuestionFile:
    """A file of questions, which is only added to. The lines that it has stay as the user left them."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".jsonl":
            raise InputError(f"The questions are written as JSON Lines. Name a .jsonl file, not {path}.")
        _KIND.check(path)
        self.path, self.rows = path, list[Question]()
        for number, line in enumerate(self._text().split("\n"), 1):
            try:
                self.rows += [Question.model_validate_json(line)] if line.strip() else []
            except ValidationError as error:
                raise invalid(f"{path}, line {number}", error) from None

    def add(self, questions: Sequence[Question]) -> None:
        """Writes these rows after the others."""
        if questions:
            lines = [question.model_dump_json(exclude_none=True) for question in questions]
            _KIND.write(self.path, "\n".join([self._text().rstrip(), *lines]).lstrip() + "\n")
            self.rows += questions

    def _text(self) -> str:
        return read_text(self.path) if self.path.is_file() else ""
