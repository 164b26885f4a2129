"""Readers of other tools' messages. A module has any of four functions, and None means "not mine".

- `envelope(raw)`: the messages inside a request, a response or a state.
- `message(raw)`: one message, rewritten in the shape that `chat` reads.
- `messages(raw)`: the same, for an entry that stands for several messages or for none.
- `part(raw, parts)`: one part, or a call and its result. `parts` reads content that is nested in it.
"""

from collections.abc import Callable

from amicus.messages.model import Part

PartParser = Callable[[object], list[Part]]


class SeveralAnswers(ValueError):
    """A response holds more than one answer, and taking the first would drop the others in silence."""
