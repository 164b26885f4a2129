"""What a program may use in the sandbox, and how its run ended."""

from dataclasses import dataclass
from typing import Literal

Limit = Literal["time", "memory", "output", "disk", "processes"]


class SandboxError(RuntimeError):
    """The sandbox could not run a program, which says nothing about the program."""


@dataclass(frozen=True)
class Limits:
    """Bounds on all the processes of one call together.

    `seconds` is CPU time, so a busy machine does not change a result. `output_bytes` is for each of stdout
    and stderr. `disk_megabytes` is on top of the files that the caller gives. `wall` replaces the usual
    `wall_seconds`.
    """

    seconds: float = 5
    megabytes: int = 512
    output_bytes: int = 1 << 20
    disk_megabytes: int = 256
    processes: int = 64
    wall: float | None = None

    @property
    def wall_seconds(self) -> float:
        """When a program that only waits is stopped."""
        return self.wall or 3 * self.seconds + 5


@dataclass(frozen=True)
class SandboxResult:
    """A negative `exit_code` is a signal. `limit` names the limit that the program went over, if any."""

    stdout: str
    stderr: str
    exit_code: int
    limit: Limit | None = None
