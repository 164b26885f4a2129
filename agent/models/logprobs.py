"""A reply's tokens with their probabilities, in OpenAI's shape."""

import msgspec


class Alternative(msgspec.Struct, gc=False):
    """A token that the judge wrote or could have written."""

    token: str = ""
    logprob: float | None = None
    bytes: list[int] | None = None


class Token(Alternative):
    """The alternatives stay undecoded JSON: of some hundred tokens, only the scores' are ever read."""

    top_logprobs: msgspec.Raw = msgspec.Raw(b"null")


class _Logprobs(msgspec.Struct):
    content: list[Token] | None = None


def tokens_in(logprobs: object) -> list[Token]:
    """The tokens in a reply's `logprobs` field. If it is malformed, there are none."""
    try:
        encoded = logprobs if isinstance(logprobs, msgspec.Raw) else msgspec.json.encode(logprobs)
        return msgspec.json.decode(encoded, type=_Logprobs).content or []
    except (msgspec.MsgspecError, TypeError):
        return []
