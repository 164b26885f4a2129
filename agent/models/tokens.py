"""Token counts without a tokenizer, which would differ by model and need a download."""

import json
import math
import re
import string
from typing import NamedTuple

from amicus.agent.models.request import Request
from amicus.events import Reply
from amicus.usage import Usage

_LETTERS = (string.ascii_letters + " ").encode()
_IDEOGRAPHS = re.compile("[\u2e80-\ud7ff]+")
_OVERHEAD = 8


class Count(NamedTuple):
    """`likely` is what a recent tokenizer makes of a text, and `most` a bound for any."""

    likely: int
    most: int


_IMAGE = Count(250, 4000)


def count(text: str) -> Count:
    """English runs to four or five letters a token, other alphabets to three, and ideographs to 1.5."""
    plain = text.encode("ascii", errors="ignore")
    marks = len(plain.translate(None, _LETTERS))
    letters, foreign = len(plain) - marks, len(text) - len(plain)
    dense = sum(map(len, _IDEOGRAPHS.findall(text))) if foreign else 0
    likely = letters / 4.6 + marks / 2 + (foreign - dense) / 3.5 + dense / 1.5
    # Any byte that is no English letter can be a token by itself.
    return Count(round(likely), round(letters / 2.8 + len(text.encode(errors="replace")) - letters))


def cache_surcharge(written: int, for_an_hour: int = 0) -> int:
    """What writing to a prompt cache adds, in input tokens: a quarter, or for an hour as much again."""
    return math.ceil(written / 4) + for_an_hour


def with_cache_writes(reply: Reply, written: int | None, for_an_hour: int = 0) -> Reply:
    """The reply, with what a budget is charged if a part of its input was written to a prompt cache."""
    if surcharge := cache_surcharge(written or 0, for_an_hour):
        return reply.model_copy(update={"most_usage": reply.usage + Usage(input_tokens=surcharge)})
    return reply


def count_prompt(request: Request) -> Count:
    likely, most = count("".join(text for _, text in request.texts) + json.dumps(request.tools))
    frames, images = _OVERHEAD * (len(request.texts) + 1), len(request.images)
    return Count(likely + frames // 2 + images * _IMAGE.likely, most + 2 * frames + images * _IMAGE.most)
