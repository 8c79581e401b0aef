"""Feature values as text files spell them."""

import math

import pytest
from numpy.testing import assert_array_equal

from halocut.storage.errors import InputError

from .ingesting import chunked, features_of, leaf, read, write


def feature(run, folder, values, asked="v", **options):
    file = write(folder / "e.csv", "src,dst,v\n" + "".join(f'1,2,"{value}"\n' for value in values))
    return features_of(read(run, file, edge_features=asked, **options).edges[0])["v"].tolist()


@pytest.mark.parametrize("form", ["[{}, {}]", "[{} {}]", "[ {},{} ]", "{};{}"])
def test_vectors(small_run, tmp_path, form):
    vectors = [[1, 2], [0.5, -3e-05]]
    assert feature(small_run, tmp_path, [form.format(*each) for each in vectors]) == vectors


def test_vectors_that_are_ragged_missing_or_labels(small_run, tmp_path):
    with pytest.raises(InputError, match="line 3: feature 'v' has 3 values, where other rows have 2"):
        feature(small_run, tmp_path, ["[1, 2]", "[1, 2, 3]"])
    assert feature(small_run, tmp_path, ["1;2", ""], fill_missing=0) == [[1, 2], [0, 0]]
    assert feature(small_run, tmp_path, ["3;4;5", "1;2"], "v:category") == [1, 0]


@pytest.mark.parametrize(
    "time", ["1970-01-01 00:00:02 UTC", "1970-01-01T01:00:02+01:00", "1970-01-01 00:00:02.000000000"]
)
def test_times(small_run, tmp_path, time):
    assert feature(small_run, tmp_path, [time]) == [2_000_000]


@pytest.mark.parametrize("date", ["1 Mar 2021", "01-Mar-2021", "March 1, 2021", "01/03/2021"])
def test_other_dates_do_not_become_labels(small_run, tmp_path, date):
    with pytest.raises(InputError, match=r"line 2: .* dates like 2024-01-31"):
        feature(small_run, tmp_path, [date])


@pytest.mark.parametrize("fill", [math.nan, 0.5])
def test_a_fill_may_be_a_float_where_the_text_has_whole_numbers(small_run, tmp_path, fill):
    values = [0.25, *[4, ""] * 2000]
    assert_array_equal(feature(small_run, tmp_path, values, fill_missing=fill), [0.25, *[4, fill] * 2000])


def test_a_delimiter_may_end_each_line_of_a_chunked_feature(small_run, tmp_path):
    edges, values = write(tmp_path / "e.csv", "0,1\n"), write(tmp_path / "f.csv", "1,2,\n3,4,\n")
    graph = read(small_run, chunked(tmp_path, 2, 1, leaf(edges), {"f": leaf(values)}))
    assert features_of(graph.nodes[0])["f"].tolist() == [[1, 2], [3, 4]]


def test_long_values_that_are_nearly_numbers_are_labels(small_run, tmp_path):
    assert feature(small_run, tmp_path, ["1" * 60_000 + "x", "1234;" * 500 + "x"]) == [0, 1]
