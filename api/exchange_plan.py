"""Which rows each part sends and receives so that its HALO nodes get their owners' values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .storage.options import whole_number
from .storage.ranges import TypeName
from .storage.rows import Array, groups_of

if TYPE_CHECKING:
    from .part import Part


@dataclass(frozen=True, eq=False)
class ExchangePlan:
    """One part's side of a HALO exchange. Parts with which it has no traffic are left out.

    ``values[plan.send[q]]`` in part p are the rows for ``values[plan.receive[p]]`` in part q, in the same order.
    """

    part: int
    send: dict[int, Array]  # by receiving part: owned rows
    receive: dict[int, Array]  # by owning part: HALO rows
    num_owned_rows: int
    num_rows: int


@dataclass(frozen=True, eq=False)
class Requests:
    """What one part needs of the others. It follows from that part's folder alone."""

    num_owned_rows: int
    owners: Array  # of each HALO row
    owners_rows: Array  # the row that each has in its owner


def requests_of(part: "Part", node_type: TypeName, layers: int | None) -> Requests:
    """Rows are local IDs or, given a `node_type`, positions among the part's nodes of that type."""
    types, stored_layers = part.graph.node_schema, len(part.layer_offsets) - 2
    depth = stored_layers if layers is None else whole_number("layers", layers, 1, stored_layers)
    halo = np.asarray(part.halo_node_ids.cut(0, part.layer_offsets[depth + 1] - part.num_owned_nodes))
    firsts, owned = types.part_bounds, part.num_owned_nodes
    if node_type is not None:
        type_id = types.id_of(node_type)
        halo = halo[types.type_of(halo) == type_id]
        firsts, owned = types.starts[:, type_id], int(types.counts[part.number, type_id])
    owners = part.graph.nodes.owner(halo)
    return Requests(owned, owners, halo - firsts[owners])


def plan_exchange(part: "Part", node_type: TypeName, layers: int | None) -> ExchangePlan:
    own, send = requests_of(part, node_type, layers), {}
    for other in set(range(part.graph.num_parts)) - {part.number}:
        theirs = requests_of(part.graph.part(other), node_type, layers)
        if len(rows := theirs.owners_rows[theirs.owners == part.number]):
            send[other] = rows
    receive = {owner: own.num_owned_rows + rows for owner, rows in groups_of(own.owners)}
    total = own.num_owned_rows + len(own.owners)
    return ExchangePlan(part.number, dict(sorted(send.items())), receive, own.num_owned_rows, total)
