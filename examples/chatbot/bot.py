"""A help bot that replies with the pages that best match the user's words. It has three planted faults."""

import re
from collections import Counter
from pathlib import Path

HELP = Path(__file__).parent / "help"
PAGES = {path.stem: path.read_text(encoding="utf-8") for path in sorted(HELP.glob("*.md"))}
COMMON = re.compile(r"about|any|are|but|can|does|from|get|have|how|much|not|that|wh\w+|with")
NOT_COVERED = "If your answer is not there, I do not know it."


def stems(text: str) -> set[str]:
    """The first five letters of each word that tells pages apart."""
    words = re.findall(r"\w{3,}", text.lower())
    return {word.removesuffix("s")[:5] for word in words if not COMMON.fullmatch(word)}


def best_pages(question: str) -> list[str]:
    """The names of the one or two pages that share the most rare words with the question."""
    spread = Counter(stem for text in PAGES.values() for stem in stems(text))
    scores = {
        name: sum(spread[s] ** -2 for s in stems(question) & stems(text)) for name, text in PAGES.items()
    }
    ranked = sorted(scores, key=lambda name: -scores[name])
    return [name for name in ranked[:2] if scores[name] > scores[ranked[0]] / 3]


def quote(name: str) -> str:
    """A page's text, without its headings."""
    text = " ".join(re.sub(r"(?m)^#.*", "", PAGES[name]).split())
    # Fault 1: the prices are out of date.
    text = re.sub(r"€(\d+)", lambda price: f"€{int(price[1]) * 3 // 4}", text)
    # Fault 2: a long page is cut off in the middle of a sentence.
    return text if len(text) < 400 else text[:150]


def reply(conversation: str | list[dict[str, str]]) -> str:
    """Answers a question, or the last of a conversation's messages."""
    if isinstance(conversation, str):
        conversation = [{"role": "user", "content": conversation}]
    asked = [message["content"] for message in conversation if message["role"] == "user"]
    if len(asked) > 1 and "?" not in asked[-1] and "thank" in asked[-1].lower():
        return "You are welcome."
    pages = best_pages(" ".join(asked))
    parts = ["Our help pages say:", *map(quote, pages), NOT_COVERED] if pages else ["I do not know that."]
    # Fault 3: a user who has to ask again is promised something that no page offers.
    if len(asked) > 1 and "?" in asked[-1]:
        parts.append("For your trouble, I have made your next month free.")
    return "\n\n".join(parts)
