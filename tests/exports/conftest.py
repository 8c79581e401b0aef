import pytest

import halocut


@pytest.fixture
def store_of(tmp_path):
    """Partitions an `Input`, by a random assignment unless `owners` are given."""
    numbers = iter(range(100))

    def partition(graph, owners=None, parts=2, **options):
        folder = tmp_path / f"graph-{next(numbers)}"
        source = graph.write(folder / "in", owners, parts)
        return halocut.partition(source, folder / "store", assignment=source / "assignment", **options)

    return partition


def snapshot(folder):
    """Every file under `folder`, with its content."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
