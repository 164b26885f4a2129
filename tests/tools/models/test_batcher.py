import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import torch

from amicus.tools.models.batcher import Batcher
from amicus.tools.models.classifier import map_in_parallel
from amicus.tools.models.int8 import Int8Linear, VnniLinear


async def test_calls_in_flight_are_batched_by_length_and_run_once():
    batches = []
    batcher = Batcher(lambda jobs: batches.append(jobs) or [job.upper() for job in jobs], len, room=12)
    results = await asyncio.gather(batcher(["longer", "a"]), batcher(["b", "a", "widest"]))
    assert results == [["LONGER", "A"], ["B", "A", "WIDEST"]]
    assert await batcher(["a"]) == ["A"]
    assert batches == [["a", "b"], ["longer", "widest"]]


async def test_a_bad_job_fails_only_its_own_caller():
    batcher = Batcher(lambda jobs: [1 / job for job in jobs], abs, room=100)
    good, bad = await asyncio.gather(batcher([2]), batcher([0]), return_exceptions=True)
    assert good == [0.5] and isinstance(bad, ZeroDivisionError)


@pytest.mark.skipif(torch.backends.quantized.engine not in ("x86", "fbgemm"), reason="needs x86 int8 kernels")
@pytest.mark.parametrize("kind", [Int8Linear, VnniLinear])
@torch.inference_mode()
def test_int8_is_close_and_does_not_depend_on_the_batch(kind):
    torch.manual_seed(0)
    layer, rows = torch.nn.Linear(256, 256), torch.randn(3, 256) * torch.tensor([[1], [1], [1000]])
    together = kind(layer)(rows)
    assert torch.allclose(together[:2], layer(rows[:2]), atol=0.05)
    assert torch.allclose(together[:1], kind(layer)(rows[:1]), atol=1e-4)
    spiked = rows[:1].index_fill(1, torch.tensor([7]), 200)
    # Unrotated, a step would be over 1.5, and the other 255 values would be mostly lost.
    layer.weight[:, 7] = 0
    assert (kind(layer)(spiked) - layer(spiked)).abs().mean() < 0.15


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_batches_run_at_once_on_a_thread_each_and_other_threads_keep_theirs(three_threads):
    together = Barrier(3, timeout=60)

    def run(batch):
        together.wait()
        return batch, torch.get_num_threads()

    assert map_in_parallel(run, "abcdef") == [(batch, 1) for batch in "abcdef"]
    with ThreadPoolExecutor(1) as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 3


def test_a_lone_batch_gets_all_threads(three_threads):
    assert map_in_parallel(lambda _: torch.get_num_threads(), "a") == [3]
