"""Numbering the nodes: from input IDs to global IDs, and back."""

import numpy as np
from numpy.typing import NDArray

from ..storage import layout
from ..storage.arrays import Target
from ..storage.location import Location
from ..storage.rows import Array, Rows, groups_of
from ..storage.writer import Receipt, range_writer


def count_owned(owners: Rows, parts: int) -> NDArray[np.int64]:
    """How many of these nodes each part owns."""
    return np.bincount(np.asarray(owners, np.int64), minlength=parts)


def number_nodes(
    owners: Rows,
    first_input_id: int,
    type_offset: int,
    next_global_ids: Array,
    part_bounds: Array,
    global_ids: Target,
    generation: layout.Generation,
    spill: Location,
) -> Receipt:
    """Number a range of one type's nodes, going on in each part from its entry in `next_global_ids`."""
    numbered = np.empty(len(owners), global_ids.spec.dtype)
    with range_writer(spill) as writer:
        for part, positions in groups_of(np.asarray(owners)):
            first, (low, high) = int(next_global_ids[part]), part_bounds[part : part + 2]
            numbered[positions] = np.arange(first, first + len(positions), dtype=numbered.dtype)
            input_ids = generation.target(part, layout.INPUT_NODE_IDS, numbered.dtype, (high - low,))
            writer.write(input_ids, first - low, positions + first_input_id)
        writer.write(global_ids, type_offset + first_input_id, numbered)
        return writer.receipt()
