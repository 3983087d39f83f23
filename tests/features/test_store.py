import h5py
import numpy as np
import pytest
import torch

from sedsep.errors import UserError
from sedsep.features.store import Store, shard_path, write_shard

VALUES = np.arange(60, dtype=np.float16).reshape(10, 2, 3)


def write(folder, jobs, values=VALUES):
    for job, part in enumerate(np.array_split(values, jobs), 1):
        write_shard(shard_path(folder, job, jobs), ["é"] * len(part), part[:, None])


@pytest.mark.parametrize("jobs", [1, 3, 12])
def test_rows_are_the_same_however_they_are_sharded(tmp_path, jobs):
    write(tmp_path, jobs)
    rows = [9, 0, 4, 4, 3]
    assert Store(tmp_path).shape == VALUES.shape
    np.testing.assert_array_equal(Store(tmp_path).read(rows), VALUES[rows])


def test_shards_of_a_killed_run_are_not_mixed_in(tmp_path):
    write(tmp_path, 2, -VALUES)
    shard_path(tmp_path, 2, 2).unlink()
    with pytest.raises(UserError, match="shards are missing"):
        Store(tmp_path)
    write(tmp_path, 3)
    np.testing.assert_array_equal(Store(tmp_path).read(range(10)), VALUES)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_workers_read_one_store(tmp_path):
    write(tmp_path, 3)
    store = Store(tmp_path)
    loader = torch.utils.data.DataLoader(range(10), 2, num_workers=2, collate_fn=store.read)
    np.testing.assert_array_equal(np.concatenate(list(loader)), VALUES)


def test_reading_takes_no_lock(tmp_path):
    import fcntl

    write(tmp_path, 1)
    with shard_path(tmp_path, 1, 1).open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert len(Store(tmp_path)) == 10


def test_a_newer_or_damaged_store_is_named(tmp_path):
    write(tmp_path, 1)
    path = shard_path(tmp_path, 1, 1)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(UserError, match=r"1of1\.h5: has format version 99"):
        Store(tmp_path)
    damaged = shard_path(tmp_path / "damaged", 1, 1)
    damaged.parent.mkdir()
    damaged.write_bytes(path.read_bytes()[:500])
    with pytest.raises(UserError, match="Delete its folder"):
        Store(damaged.parent)
