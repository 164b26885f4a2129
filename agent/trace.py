"""An item's trace: its events, its usage, and the replies and tool results of an interrupted attempt."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from amicus.agent.notices import Notices
from amicus.events import Decided, Event, Replied, Reply, ToolAnswered
from amicus.usage import Charge, Usage

Sink = Callable[[Event], object]


@dataclass
class Trace:
    """Sends an item's events to `sink`, and holds stored replies and tool results for a resumed item.

    Replies are keyed by thread and request, so that two judges on one model never share one. With `streams`,
    the text of each reply is emitted as it arrives.
    """

    item: str | None = None
    sink: Sink | None = None
    notices: Notices = field(default_factory=Notices)
    thread: str = ""
    streams: bool = False
    said: str = ""
    replies: dict[tuple[str, str], Reply] = field(default_factory=dict)
    results: dict[str, ToolAnswered] = field(default_factory=dict)
    asked: list[str] = field(default_factory=list)
    spent: list[Usage] = field(default_factory=list)
    # The last prompt's number of messages, its estimated tokens, and the server's count of them.
    last_prompt: tuple[int, int, int] | None = None
    # Called with a request's highest possible cost before it is sent, and with its real cost afterwards.
    on_charge: Callable[[Charge], object] | None = None

    def remember(self, events: Iterable[Event]) -> None:
        """Loads the replies and tool results of an interrupted attempt, so that none is paid for twice."""
        for event in events:
            if isinstance(event, Replied):
                self.replies[event.thread, event.key] = event.reply
                if event.source == "judge":
                    self.spent.append(event.reply.usage)
            elif isinstance(event, ToolAnswered) and not event.error:
                self.results[event.key] = event
            elif isinstance(event, Decided):
                # That attempt ended unscored, and its replies would only end the same way.
                self.replies.clear()
                self.results.clear()

    def emit(self, event: Event) -> None:
        """Sends the event to the sink, labelled with this item and thread."""
        event.item, event.thread = self.item, self.thread
        if self.sink:
            self.sink(event)

    def branch(self, name: str) -> "Trace":
        """Returns the trace of one of the item's conversations. It shares the stored results and usage."""
        return replace(self, thread=f"{self.thread}/{name}".lstrip("/"), asked=[])

    @property
    def usage(self) -> Usage:
        """The tokens and the cost of the item so far."""
        return sum(self.spent, Usage())
