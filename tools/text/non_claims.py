"""Detects text that makes no factual claim: lead-ins, courtesies, questions and refusals."""

import re

from amicus.tools.text.citations import SOURCES, without_citations
from amicus.tools.text.facts import find_facts

_I_AM = r"(?:i|we)(?:['’]m|['’]re| am| are)"
_COURTESY = re.compile(
    r"(?:sure(?: thing)?|certainly|of course|absolutely|ok(?:ay)?|yes|no|no problem|sorry|good luck|enjoy"
    r"|cheers"
    r"|safe travels|take care|all the best|sincerely|regards|unfortunately|(?:my )?apologies"
    r"|(?:hello|hi|hey|dear)(?: \w+){0,2}|(?:best|kind|warm) (?:regards|wishes)|you['’]re welcome"
    r"|(?:and )?that['’]s it|happy \w+|have an? \w+ \w+|(?:that['’]s a |what a )?(?:great|good) question)\W*$"
    r"|(?:(?:sure|certainly|absolutely|of course|ok(?:ay)?|great)\W+)?"
    r"(?:(?:i |we )?hope (?:this|that|these|it|you)\b|(?:happy|glad) to help|thanks? (?:you|for)\b"
    r"|thanks\W*$|(?:please )?let (?:me|us) know"
    r"|(?:please )?(?:feel free|(?:do not|don['’]t) hesitate) to (?:ask|reach|contact|let|get in)"
    r"|if you (?:have|need|want|would like) (?:any |some )?(?:\w+ )?"
    r"(?:questions?|help|assistance|more|anything)"
    r"|if you (?:can |could )?(?:provide|give me|tell me)|(?:i|we) apologi[sz]e|let me (?:check|look|explain)"
    rf"|(?:{_I_AM}|i['’]d be|i would be|i['’]ll be) (?:happy|glad|here) to"
    rf"|i can (?:certainly )?(?:help|assist|answer)"
    rf"|{_I_AM} (?:\w+ )?sorry(?: (?:to hear|for|about)\b|\W*$))",
    re.IGNORECASE,
)
_NOT = r"(?:(?:do|does|did|can|could|is|are|was|were) ?not|\w+n['’]t)(?: \w+ly)?"
_TELL = (
    r"(?:say|state|mention|provide|specify|contain|include|give|offer|address|answer|cover|discuss|explain"
    r"|list)"
)
_REFUSAL = re.compile(
    rf"\b{SOURCES} (?:\w+ )?(?:{_NOT} (?:{_TELL}|have|tell|indicate|describe)"
    rf"|(?:{_TELL}s?|says|has|have|makes?) (?:no|nothing)\b)"
    rf"|\b(?:it|they) {_NOT} (?:mention|specify)"
    rf"|\b(?:none|neither) of {SOURCES}|^(?:unable|impossible|not possible) to (?:answer|determine|say|tell)"
    rf"|\bi {_NOT} (?:see|tell|provide|give|help|assist|access|browse|book)"
    rf"|\b(?:i|we) {_NOT} (?:know|find|say|answer|confirm"
    r"|determine|verify|have (?:\w+ ){0,2}(?:info|details|data|access))"
    rf"|\b{_I_AM} (?:unable|not able|not sure|not certain)|\bi (?:was unable|(?:have|found) no)"
    r"|\bis (?:not possible|impossible|difficult) to (?:answer|determine|say|tell|provide)"
    r"|\b(?:no|not enough|insufficient) (?:\w+ ){0,2}(?:information|mention|details)"
    r"(?:\W*$| (?:on|about|regarding|of|in|is|was|to|as|for|provided|given|available)\b)"
    rf"|\b(?:unclear|unknown) (?:in|from) {SOURCES}|\bnot something (?:that )?(?:i|we) can"
    r"|^(?:unknown|n/a|not (?:stated|specified|mentioned|given))\W*$"
    # What somebody could not determine is a fact about them.
    rf"|\b(?!could){_NOT} (?:be )?(?:mentioned|specified|stated|answered|determined)\b(?! by\b)"
    r"|^as an? (?:ai|(?:large )?language model)\b|^my (?:knowledge|training)\b"
    r"|\b(?:outside|beyond) (?:of )?my \w+"
    rf"|\b(?:{_NOT}|not|nothing) (?:\w+ ){{0,2}}(?:in|by|from) {SOURCES}"
    rf"|\b{SOURCES} (?:{_NOT} (?:relevant|related)|(?:\w+ )?(?:provide|give|offer|contain)s? (?:\w+ ){{0,2}}"
    r"(?:information|instructions|details|steps|tips))",
    re.IGNORECASE,
)
_ANNOUNCES = re.compile(
    r"(?:\w+[,!] )?(?:here(?:['’]s| is| are)|below (?:is|are)"
    r"|let(?:['’]s| me) (?:break|walk|go|take|summari[sz]e))\b"
    r"|.{0,200}\b(?:follow (?:these|the)|the following) (?:\w+ )?steps\b",
    re.IGNORECASE,
)
_LENGTH = re.compile(
    r"(?<!\d)\d{1,4}[ -](?:word|sentence|character|paragraph|bullet|line)s?\b|\bword count:? \d+",
    re.IGNORECASE,
)
_GIVES_REASONS = re.compile(r"\b(?:because|due to|reasons)\W*$", re.IGNORECASE)
_REFERRAL = re.compile(
    r"(?:for [\w -]{1,40}, )?(?:please|(?:i|we)(?:['’]d| would)? (?:recommend|suggest)(?: that)?(?: you)?"
    r"|you (?:may|might|could|can|should)(?: (?:want|wish|need) to)?"
    r"|it(?:['’]s| is| would be| may be) best to|try)? ?"
    r"\b(?:contact|check|consult|ask|refer|reach|visit|call)(?:ing)?\b",
    re.IGNORECASE,
)


def has_figure(said: str) -> bool:
    """Whether it has digits that count something other than passages or the writer's own text."""
    bare = _LENGTH.sub("", without_citations(said))
    return any(c.isdigit() for fact in find_facts(bare) for c in bare[fact.start : fact.end])


def is_refusal(said: str) -> bool:
    """Whether it says what the writer or the sources cannot tell."""
    return bool(_REFUSAL.search(said))


def is_non_claim(said: str) -> bool:
    """Whether a sentence or clause, without markup but with its citations, makes no factual claim.

    A courtesy or an announcement that gives a figure is a claim too. A refusal may repeat what was asked.
    """
    is_polite = _COURTESY.match(said) or (_ANNOUNCES.match(said) and not re.search(r": +\w", said))
    is_length = _LENGTH.fullmatch(said.strip("()[]. "))
    return is_refusal(said) or bool(is_length or (is_polite and not has_figure(said)))


def is_referral(said: str) -> bool:
    """Whether a sentence advises the user to ask elsewhere."""
    return bool(_REFERRAL.match(said)) and not has_figure(said)


def is_question(said: str) -> bool:
    """Whether a sentence is a question. "Did you know…?" counts as a statement."""
    return said.endswith(("?", "？")) and not said.lower().startswith("did you know")


def is_lead_in(said: str) -> bool:
    """Whether it only opens what follows its colon. "Founded in Oslo, it offers:" also claims something."""
    if not said.endswith((":", "：")) or has_figure(said):
        return False
    return said.istitle() or not (find_facts(_LENGTH.sub("", said)) or _GIVES_REASONS.search(said))
