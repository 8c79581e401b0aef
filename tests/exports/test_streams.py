import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from halocut.storage.exports import streams
from halocut.storage.exports.torch_archive import STORAGE_CLASSES, save_torch
from halocut.storage.rows import Rows


@given(st.lists(st.sampled_from([0, 0, 0, 1, 2, 40]), max_size=60), st.integers(1, 9))
def test_columns_and_pointers_follow_from_each_other_in_any_batches(degrees, batch):
    indptr, columns = np.cumsum([0, *degrees]), np.repeat(np.arange(len(degrees)), degrees)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "SEARCHED_ROWS", 3)
        patch.setattr(streams, "BATCH_BYTES", 8 * batch)
        derived = [
            (streams.columns_of_slots(Rows.of(indptr), len(columns)), columns),
            (streams.pointers_into(Rows.of(columns + 5), 5, 5 + len(degrees)), indptr),
        ]
        for rows, expected in derived:
            assert [value for values in streams.stream(rows) for value in values] == expected.tolist()


def test_shifting_widens_first():
    assert streams.shifted(Rows.of(np.array([2**31 - 1], np.int32)), 2**31).tolist() == [2**32 - 1]


class Upload(io.BytesIO):
    def seek(self, *_):
        raise OSError("an upload cannot seek")


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("kind", [io.BytesIO, Upload])
def test_torch_loads_what_was_saved_without_it(tmp_path, mmap, kind):
    torch = pytest.importorskip("torch")
    arrays = {dtype: (np.arange(24) % 5).astype(dtype).reshape(2, 3, 4) for dtype in STORAGE_CLASSES}
    arrays |= {"no rows": np.empty((0, 3)), "no columns": np.empty((3, 0))}
    plain = [None, True, False, -(2**40), "é", ("a", "b", "c"), {}, []]
    with kind() as file:
        save_torch(file, ({name: Rows.of(array) for name, array in arrays.items()}, np.array(7), plain))
        (tmp_path / "saved.pt").write_bytes(file.getvalue())
    tensors, scalar, loaded = torch.load(tmp_path / "saved.pt", weights_only=True, mmap=mmap)
    assert loaded == plain and scalar.shape == () and scalar == 7
    for name, array in arrays.items():
        assert_array_equal(tensors[name].numpy(), array, strict=True)
        assert tensors[name].is_contiguous() and (not array.size or tensors[name].data_ptr() % 64 == 0)
