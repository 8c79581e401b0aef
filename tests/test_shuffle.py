import numpy as np
import pytest

from halocut import DamagedError
from halocut.flows.shuffle import dense_buckets, form_blocks
from halocut.tasks.shuffle import Buckets, write_run

LIMIT = 500


def shuffled(run, keys, buckets, most_keys=None):
    records = np.stack([keys, np.arange(len(keys), dtype=keys.dtype)], axis=1)
    folder = run.folder("runs")
    jobs = [(folder / start, records[start : start + LIMIT], buckets) for start in range(0, len(keys), LIMIT)]
    return form_blocks(run, folder, buckets, run.map("route", write_run, jobs), LIMIT, most_keys)


@pytest.mark.parametrize("hub_share", [0, 0.5, 1])
@pytest.mark.parametrize("key_count", [1, 300, 100_000])
def test_dense_keys_come_back_in_stable_order_in_bounded_blocks(small_run, hub_share, key_count):
    random = np.random.default_rng(0)
    keys = np.where(random.random(6000) < hub_share, key_count // 3, random.integers(0, key_count, 6000))
    blocks = shuffled(small_run, keys.astype(np.int32), dense_buckets(key_count, len(keys), LIMIT), LIMIT)
    found = []
    for block in blocks:
        assert block.count <= LIMIT and block.high - block.low <= LIMIT and block.start == len(found)
        records = block.read()
        order, starts = block.sort(records)
        assert np.array_equal(np.repeat(np.arange(block.low, block.high), np.diff(starts)), records[order, 0])
        found += records[order, 1].tolist()
    assert found == np.argsort(keys, kind="stable").tolist()


@pytest.mark.parametrize("centre", [2**31 - 1, 2**32, -(2**63) + 40, 2**63 - 40])
def test_keys_may_lie_anywhere_in_int64(small_run, centre):
    keys = np.random.default_rng(1).integers(-40, 40, 3000) + centre
    keys[:2] = -(2**63), 2**63 - 1
    blocks = [block.read() for block in shuffled(small_run, keys, Buckets.even(-(2**63), 2**63, 16))]
    found = np.concatenate([records[np.argsort(records[:, 0], kind="stable"), 1] for records in blocks])
    assert np.array_equal(found, np.argsort(keys, kind="stable"))


def test_a_changed_run_is_noticed(small_run):
    (block,) = shuffled(small_run, np.arange(100, dtype=np.int32), dense_buckets(100, 100, LIMIT))
    data = bytearray(block.chunks[0].read())
    data[77] ^= 4
    block.chunks[0].write(bytes(data))
    with pytest.raises(DamagedError):
        block.read()
