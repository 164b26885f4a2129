"""Warnings that a user should see once a run, not once an item."""

import logging

log = logging.getLogger("amicus")


class Notices:
    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, message: str, topic: str = "") -> None:
        if (topic or message) not in self._said:
            self._said.add(topic or message)
            log.warning("%s", message)
