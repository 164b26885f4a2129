"""The progress messages of a run."""

import pytest

from amicus.app.cli.progress import ProgressBar
from amicus.events import Started


@pytest.mark.parametrize(("done", "said"), [([0, 4], 0), ([2, 4], 1)])
def test_only_a_first_round_can_be_a_resumption(done, said, capsys):
    with ProgressBar() as progress:
        for number, scored in enumerate(done, 1):
            progress(Started(total=4 * number, done=scored))
    assert capsys.readouterr().err.count("Resuming") == said
