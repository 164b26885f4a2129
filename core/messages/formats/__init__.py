"""Parsers of other tools' message formats, one module for each.

A module defines any of four functions. Each returns None for data that is not in its format.

- `envelope(raw)` returns the messages inside a request, a response or an agent's state.
- `message(raw)` converts one message to OpenAI's chat format, which `chat.read` parses.
- `messages(raw)` does the same for an entry that holds several messages, or none.
- `part(raw, parts)` parses one content part, or a call and its result. `parts` parses nested content.
"""

from collections.abc import Callable

from amicus.messages.model import Part

PartParser = Callable[[object], list[Part]]


class SeveralAnswers(ValueError):
    """A response holds more than one answer, and taking the first would silently drop the others."""
