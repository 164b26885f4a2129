"""The requests and tokens that a judge used."""

from pydantic import BaseModel


class Usage(BaseModel):
    """What was paid for. Replies that came from the cache are not counted."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})
