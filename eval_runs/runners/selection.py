"""Chooses the runner that a spec asks for. Each is imported only when it is chosen."""

from importlib.util import find_spec

from amicus.agent.spec import Spec
from amicus.errors import InputError, needs_extra
from amicus.eval_runs.runners.in_process import Runner, in_process
from amicus.options import option


def runner_for(spec: Spec) -> Runner:
    """Returns the spec's runner. Raises `InputError` if it names two, or one that is not installed."""
    if spec.batch_api and spec.ray:
        raise InputError(
            f"Choose {option('batch_api')} or {option('ray')}: batch jobs run at the provider, "
            "and need no cluster."
        )
    if spec.batch_api:
        from amicus.eval_runs.runners.batch_api.runner import through_batch_api

        return through_batch_api
    if spec.ray:
        if not find_spec("ray"):
            raise needs_extra(option("ray"), "ray")
        from amicus.eval_runs.runners.ray_cluster.driver import on_ray

        return on_ray
    return in_process
