"""Where an item's events go, and what an earlier attempt at it left behind."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from amicus.agent.notices import Notices
from amicus.events import Decided, Event, Replied, Reply, ToolAnswered
from amicus.usage import Charge, Usage

Sink = Callable[[Event], object]


@dataclass
class Trace:
    """Replies and tool results on record are used again, so a resumed item repeats no finished step.

    A reply is kept by its thread and its request, so that two judges on one model never share one.

    With `streams`, the text of each reply is emitted as it arrives, and the last is kept in `said`.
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
    # Of this conversation: its messages, their estimated tokens, and the server's count.
    last_prompt: tuple[int, int, int] | None = None
    # Gets what each request may cost before it is sent, and again what it did cost.
    on_charge: Callable[[Charge], object] | None = None

    def remember(self, events: Iterable[Event]) -> None:
        """Takes up the replies and tool results of an unfinished attempt, so that none is paid for twice."""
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
        event.item, event.thread = self.item, self.thread
        if self.sink:
            self.sink(event)

    def branch(self, name: str) -> "Trace":
        """The trace of one of the item's conversations. It shares the item's record and usage."""
        return replace(self, thread=f"{self.thread}/{name}".lstrip("/"), asked=[])

    @property
    def usage(self) -> Usage:
        return sum(self.spent, Usage())
