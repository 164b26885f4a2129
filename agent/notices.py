"""Warnings that a user should see once a run, not once an item."""

import logging

log = logging.getLogger("amicus")


class Notices:
    """Logs each warning once. A run has one of these."""

    def __init__(self) -> None:
        self._logged: set[str] = set()

    def say(self, message: str, topic: str = "") -> None:
        """Logs the warning, unless the same message or `topic` was logged before."""
        if (topic or message) not in self._logged:
            self._logged.add(topic or message)
            log.warning("%s", message)
