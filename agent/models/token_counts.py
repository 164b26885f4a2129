"""Token counts without a tokenizer, which would differ by model and need a download."""

import json
import re
import string
from typing import NamedTuple

from amicus.agent.models.request import Request

_LETTERS = (string.ascii_letters + " ").encode()
_IDEOGRAPHS = re.compile("[\u2e80-\ud7ff]+")
_OVERHEAD = 8


class TokenCount(NamedTuple):
    """`likely` is what a recent tokenizer makes of a text, and `most` a bound for any."""

    likely: int
    most: int


_IMAGE = TokenCount(250, 4000)


def count(text: str) -> TokenCount:
    """Estimates a text's tokens: one for 4.6 English letters, 3.5 other letters or 1.5 ideographs."""
    plain = text.encode("ascii", errors="ignore")
    marks = len(plain.translate(None, _LETTERS))
    letters, foreign = len(plain) - marks, len(text) - len(plain)
    dense = sum(map(len, _IDEOGRAPHS.findall(text))) if foreign else 0
    likely = letters / 4.6 + marks / 2 + (foreign - dense) / 3.5 + dense / 1.5
    # Any byte that is no English letter can be a token by itself.
    return TokenCount(round(likely), round(letters / 2.8 + len(text.encode(errors="replace")) - letters))


def count_prompt(request: Request) -> TokenCount:
    """The tokens of a request's messages, tools and images."""
    likely, most = count("".join(text for _, text in request.texts) + json.dumps(request.tools))
    frames, images = _OVERHEAD * (len(request.texts) + 1), len(request.images)
    return TokenCount(likely + frames // 2 + images * _IMAGE.likely, most + 2 * frames + images * _IMAGE.most)
