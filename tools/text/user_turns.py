"""Separates source material in a user's messages from the user's questions and assumptions."""

import re
from collections.abc import Iterator

from amicus.evidence import Span
from amicus.tools.text.non_claims import is_question
from amicus.tools.text.segments import count_words, sentences, sentences_in

_AUXILIARY = r"(?:is|are|was|were|do|does|did|can|could|will|would|should|has|have)"
_OPEN_QUESTION = r"\W*(?:what|why|how|when|where|who|which)"
_QUESTION = re.compile(
    rf"{_OPEN_QUESTION}(?:['’]s| many| much| long| to| {_AUXILIARY})\b"
    rf"|(?:{_OPEN_QUESTION}|{_AUXILIARY})\b.*\w$",
    re.IGNORECASE,
)
_TOPIC = re.compile(r"\W*(?:what|how(?! come)|when|where|who|which)\b", re.IGNORECASE)
_REQUEST = re.compile(
    r"\W*(?:(?:hi|hello|hey|now|then|also|just|briefly|kindly)\W+)?"
    r"(?:please|thanks?|tell|give|show|name|list|explain|describe|define|write|draft|compose|create|generate"
    r"|summari[sz]e|translate|rewrite|compare|find|identify|calculate|compute|solve|suggest|recommend|provide"
    r"|confirm|check|help|answer|reply|respond|act|be|keep|use|make|avoid|always|never|do not|don['’]t"
    r"|(?:i|we)(?:['’]d| would|['’]m| am)? (?:want|need|like|love|wonder|wondering|curious|looking"
    r"|heard|think|believe|assume|guess|was told))\b(?!['’]|:)",
    re.IGNORECASE,
)
_INSTRUCTION = re.compile(r"\b(?:you|your|should|must|assistant|users?)\b", re.IGNORECASE)
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me)\b")
_PARTICULAR = re.compile(
    r"\b(?i:my name(?: is|['’]s)|i am|i['’]m|this is)(?: [A-Z][\w'’-]*){1,3}"
    r"|\b(?i:order|ticket|booking|reservation|invoice|account|case|reference|tracking|flight|room|parcel)"
    r"(?i: (?:number|no\.|id|code))?(?: is|:)? #?(?=[\w-]{0,20}\d)\w[\w-]*+"
    r"(?![.,]\d| (?:minute|hour|day|week|month|year)s?\b)"
    r"|#\w[\w-]*|\b[A-Z]{1,5}-?\d{2,}[\w-]*"
    # What the user did, as far as the end of its clause.
    r"|\b(?:I|[Ww]e)(?: have|['’]ve| just)? "
    r"(?:bought|ordered|purchased|booked|placed|received|sent|arrived|joined|signed up)\b"
    r"(?:(?! (?:and|so|but|because|since|as|which|that|with|under|saying)\b)[^,;.?!\n]){1,80}"
)
# In words: less than this beside a question is its premise, and less beside a context is no document.
_PASSAGE, _DOCUMENT = 25, 120
_SHORTEST_STATEMENT, _LONGEST_QUERY = 3, 11


def has_question(text: str) -> bool:
    """Whether a text has a question, with or without its mark."""
    return any(_is_question(sentence.text) for sentence in sentences(text))


def topics(turn: str) -> list[str]:
    """The user's open questions and search queries, which name a subject and assume nothing about it."""
    found = [sentence.text for sentence in sentences(turn)]
    is_query = (
        len(found) == 1 and found[0][-1].isalnum() and not has_question(turn) and not _REQUEST.match(turn)
    )
    return [said for said in found if is_query or (_TOPIC.match(said) and _is_question(said))]


def supplies_text(turn: str, has_context: bool) -> bool:
    """Whether a user's turn holds a text to work from, such as an article, and is not only a request."""
    stated = _statements(turn)
    if has_context:
        return sum(count_words(said) for said in stated if not _FIRST_PERSON.search(said)) > _DOCUMENT
    return sum(map(count_words, stated)) >= (_PASSAGE if has_question(turn) else _SHORTEST_STATEMENT)


def states_facts(prompt: str) -> bool:
    """Whether a system prompt says more than how to behave."""
    return any(not _INSTRUCTION.search(said) for said in _statements(prompt))


def personal_details(turn: Span) -> Iterator[Span]:
    """What users say about themselves, such as their name, their order number and what they did."""
    for sentence in sentences_in(turn):
        for found in _PARTICULAR.finditer(sentence.text):
            start = (sentence.start or 0) + found.start()
            yield turn.model_copy(update={"text": found[0], "start": start, "end": start + len(found[0])})


def _is_question(said: str) -> bool:
    return is_question(said) or bool(_QUESTION.match(said))


def _is_query(text: str) -> bool:
    """Whether a text looks like a search query: a few words with no punctuation."""
    return count_words(text) <= _LONGEST_QUERY and bool(re.fullmatch(r"[a-zA-Z\d '’-]+", text.strip()))


def _statements(text: str) -> list[str]:
    found = [] if _is_query(text) else [sentence.text for sentence in sentences(text)]
    # A request may bring its text after a colon.
    found = [said.partition(": ")[2] if _REQUEST.match(said) else said for said in found]
    return [said for said in found if said and not _is_question(said)]
