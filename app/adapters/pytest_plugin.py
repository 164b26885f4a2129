"""The pytest plugin, with the `judge` fixture. Every pytest run loads it, so its imports must be quick."""

from typing import TYPE_CHECKING, Any

import pytest

from amicus.errors import AmicusError

if TYPE_CHECKING:
    from amicus.eval_runs.judge import Judge

# Each argument of `Judge` that a whole test run can set, with its ini name and its help.
_SETTINGS = {
    "model": ("amicus_judge", "The judge: a model's name, or local[:NAME]."),
    "base_url": ("amicus_base_url", "An OpenAI-compatible endpoint."),
    "rubric": ("amicus_rubric", "A built-in rubric or a YAML file."),
}
_COULD_NOT_JUDGE = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    """Adds the --amicus options and their ini settings."""
    group = parser.getgroup("amicus")
    for name, about in _SETTINGS.values():
        group.addoption(f"--{name.replace('_', '-')}", help=about)
        parser.addini(name, about)


def pytest_configure(config: pytest.Config) -> None:
    """Registers the `amicus` marker."""
    config.addinivalue_line(
        "markers", "amicus(**arguments): arguments of amicus.Judge, for the judge fixture"
    )


def pytest_exception_interact(node: pytest.Item | pytest.Collector, call: pytest.CallInfo[Any]) -> None:
    """Records that a test failed with an Amicus error, and not on a score."""
    if call.excinfo and call.excinfo.errisinstance(AmicusError):
        node.config.stash[_COULD_NOT_JUDGE] = True


def pytest_sessionfinish(session: pytest.Session) -> None:
    """Exits with a usage error if the judge failed, so that it is not mistaken for a low score."""
    if session.exitstatus == pytest.ExitCode.TESTS_FAILED and _COULD_NOT_JUDGE in session.config.stash:
        session.exitstatus = pytest.ExitCode.USAGE_ERROR


@pytest.fixture(name="judge")
def amicus_judge(request: pytest.FixtureRequest) -> "Judge":
    """An amicus.Judge, set up by `amicus` markers, then the --amicus options, then the ini file."""
    from amicus.eval_runs.judge import Judge

    arguments = _configured(request.config)
    for marker in reversed(list(request.node.iter_markers("amicus"))):
        if marker.args:
            raise pytest.UsageError('The amicus marker takes keywords, as in amicus(rubric="summary").')
        # A judge takes only one of each pair, so the closer marker's choice replaces both.
        for alternatives in (("rubric", "criteria"), ("model", "panel")):
            if any(name in marker.kwargs for name in alternatives):
                arguments = {name: value for name, value in arguments.items() if name not in alternatives}
        arguments |= marker.kwargs
    return Judge(**arguments)


def _configured(config: pytest.Config) -> dict[str, Any]:
    arguments = {}
    for argument, (name, _) in _SETTINGS.items():
        written = config.getini(name)
        # A path in the ini file is relative to that file, wherever pytest was started.
        if argument == "rubric" and config.inipath and (file := config.inipath.parent / written).is_file():
            written = file
        if value := config.getoption(name) or written:
            arguments[argument] = value
    return arguments
