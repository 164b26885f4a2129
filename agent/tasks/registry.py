"""The tasks that a run can hold, by the kind that its manifest names."""

from amicus.agent.tasks.base import Task
from amicus.agent.tasks.compare import CompareTask
from amicus.agent.tasks.rank import RankTask
from amicus.agent.tasks.score import ScoreTask

TASKS: dict[str, type[Task]] = {task.kind: task for task in (ScoreTask, CompareTask, RankTask)}
