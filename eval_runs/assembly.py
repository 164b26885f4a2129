"""Builds what a `Judge` works with, from what it was given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from langchain_core.language_models import BaseChatModel

from amicus.agent.fit import Fit
from amicus.agent.fusing import FittedFusion
from amicus.agent.grader import Grader, Grading
from amicus.agent.limits.budget import Budget
from amicus.agent.models.connect import connect
from amicus.agent.models.embedded import Embedded
from amicus.agent.no_key import NoKeyFusion
from amicus.agent.notices import log
from amicus.agent.panel import PanelGrader
from amicus.agent.panel_file import Panel
from amicus.agent.settings import Settings
from amicus.agent.trace import Sink
from amicus.errors import InputError, needs_extra
from amicus.eval_runs.agreement.other_runs import OtherRuns
from amicus.eval_runs.runner import OpenRunner
from amicus.eval_runs.store.run import Run
from amicus.prompts import Prompts, inline_rubric, load_rubric
from amicus.rubric import Criterion, Rubric
from amicus.tools import Tool

# Outputs can be compared without a rubric.
GENERAL = Rubric(
    name="general",
    criteria=[
        Criterion(
            name="quality",
            definition="The output does exactly what the input asks, and is correct, clear and useful.",
            tools=["arithmetic", "format", "overlap"],
        )
    ],
)


def choose_rubric(
    rubric: str | Path | Rubric | None, criteria: Sequence[str | Criterion], scale: str | None
) -> Rubric:
    if rubric is not None and criteria:
        raise InputError("Give either a rubric or criteria, not both.")
    if criteria:
        return inline_rubric(criteria, scale)
    if scale:
        raise InputError("A scale goes with criteria that are written inline. A rubric has its own scales.")
    return rubric if isinstance(rubric, Rubric) else load_rubric(rubric) if rubric else GENERAL


@dataclass(frozen=True)
class Parts:
    """What every judge of a panel has in common."""

    rubric: Rubric
    tools: Sequence[Tool]
    prompts: Prompts
    plan: str | None
    fit: str | Path | None
    with_runs: Sequence[str | Path]
    budget: Budget | None

    def grader(self, settings: Settings, model: BaseChatModel | None = None) -> Grader:
        client = connect(settings, model, budget=self.budget)
        fit = None if self.fit in (None, "none") else Fit.load(Path(str(self.fit)))
        others, needed = OtherRuns([Run(folder) for folder in self.with_runs]), fit.others if fit else []
        if sorted(others.names) != sorted(needed):
            raise InputError(
                f"--with takes the runs of the judges that the fit uses: {', '.join(needed) or 'none'}."
            )
        grader = partial(Grader, client, settings, self.rubric, self.tools, self.prompts, self.plan)
        if fit:
            return grader(FittedFusion(fit, client.backend.name, self.rubric, self.tools, others))
        if not isinstance(client.backend, Embedded):
            return grader()
        log.warning("%s", client.backend.caveat)
        return grader(None if self.fit else NoKeyFusion(self.rubric, self.tools))


def elsewhere(batch_api: bool, ray: str | None) -> OpenRunner | None:
    """The runner for a batch that is not graded in this process."""
    if batch_api and ray:
        raise InputError("Choose --batch-api or --ray: batch jobs run at the provider, and need no cluster.")
    if batch_api:
        from amicus.eval_runs.batch_api.runner import through_batch_api

        return through_batch_api
    if ray:
        if not find_spec("ray"):
            raise needs_extra("--ray", "ray")
        from amicus.eval_runs.cluster.driver import on_ray

        return partial(on_ray, ray)
    return None


def with_telemetry(grading: Grading, then: Sink | None) -> Sink:
    try:
        from amicus.eval_runs.telemetry import Telemetry
    except ImportError:
        raise needs_extra("--otel", "otel") from None
    return Telemetry(grading.clients, then)


class Seats:
    """One judge, or a panel's judges."""

    def __init__(
        self,
        parts: Parts,
        settings: Settings,
        model: BaseChatModel | None,
        panel: str | Path | Sequence[str] | None,
    ) -> None:
        self._panel = Panel.of(panel) if panel else None
        if self._panel:
            self._members = [member for member in self._panel.members if member.weight]
            self.graders = [parts.grader(member.settings(settings)) for member in self._members]
        else:
            self.graders = [parts.grader(settings, model)]

    def grading(self, wrap: Callable[[Grader], Grading] = lambda grader: grader) -> Grading:
        if self._panel is None:
            return wrap(self.graders[0])
        return PanelGrader(list(zip(self._members, map(wrap, self.graders), strict=True)), self._panel)
