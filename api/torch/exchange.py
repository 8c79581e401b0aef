"""The differentiable HALO exchange over ``torch.distributed``."""

from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from xxhash import xxh32_intdigest

from ..exchange_plan import requests_of
from ..part import Part
from ..storage.errors import InputError
from ..storage.ranges import TypeName


class HaloExchange:
    """Extends a tensor with a row per owned node to one with a row per local node.

    Gradients of the HALO rows flow back and add to their owners'. Rank i of the group must hold part i. Creating
    the exchange, calling it, and the backward pass are collective: every rank must do them, in the same order.
    Only this part's folder is read.

    Given a `node_type`, the rows are that type's nodes alone. `layers` limits the exchange to the first HALO layers.
    `device` is where the tensors will be, which matters to NCCL.
    """

    def __init__(
        self,
        part: Part,
        group: dist.ProcessGroup | None = None,
        *,
        node_type: TypeName = None,
        layers: int | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        if not dist.is_initialized():
            raise InputError("A HALO exchange needs a process group. Call torch.distributed.init_process_group first.")
        self._group = group
        _check_ranks(part, group, device)
        requests, parts = requests_of(part, node_type, layers), part.graph.num_parts
        self.num_owned_rows = requests.num_owned_rows
        self.num_rows = requests.num_owned_rows + len(requests.owners)
        order = np.argsort(requests.owners, kind="stable")
        self.receive_counts: list[int] = np.bincount(requests.owners, minlength=parts).tolist()
        counts = torch.tensor(self.receive_counts, device=device)
        self.send_counts: list[int] = _all_to_all(counts, [1] * parts, [1] * parts, group).tolist()
        wanted = torch.from_numpy(requests.owners_rows[order]).to(device)
        self._sent_rows = _all_to_all(wanted, self.receive_counts, self.send_counts, group)
        # Rows arrive by owner, which is their local order too unless there are several layers.
        in_order = bool((np.diff(requests.owners) >= 0).all())
        self._arrival = None if in_order else torch.from_numpy(np.argsort(order)).to(device)

    def __call__(self, owned: Tensor) -> Tensor:
        """The rows of `owned`, followed by those of the HALO nodes."""
        return torch.cat([owned, self.halo(owned)])

    def halo(self, owned: Tensor) -> Tensor:
        """The rows of the HALO nodes alone."""
        if owned.shape[:1] != (self.num_owned_rows,):
            raise InputError(
                f"The exchange got a tensor of shape {tuple(owned.shape)}. "
                f"Give one row for each of the {self.num_owned_rows:,} owned nodes."
            )
        sent = owned.index_select(0, self._sent_rows.to(owned.device))
        received = _exchange(sent, self.send_counts, self.receive_counts, self._group)
        return received if self._arrival is None else received.index_select(0, self._arrival.to(owned.device))


def _check_ranks(part: Part, group: dist.ProcessGroup | None, device: torch.device | str) -> None:
    """Every rank learns of any rank's mistake, so that none is left waiting."""
    ranks = dist.get_world_size(group)
    own = torch.tensor([part.number, xxh32_intdigest(part.graph.numbering.encode())], device=device)
    held = _all_to_all(own.repeat(ranks, 1), [1] * ranks, [1] * ranks, group)
    numbers, numberings = held.T.tolist()
    if len(set(numberings)) > 1:
        raise InputError(f"The ranks hold parts of different partitions. Open {part.graph.location} on all of them.")
    if numbers != list(range(part.graph.num_parts)):
        raise InputError(
            f"{part.graph.location} has {part.graph.num_parts} parts, and the {ranks} ranks hold parts {numbers}. "
            "Start one process per part, and give rank i part i."
        )


def _all_to_all(rows: Tensor, send: list[int], receive: list[int], group: dist.ProcessGroup | None) -> Tensor:
    result = rows.new_empty((sum(receive), *rows.shape[1:]))
    row_bytes = rows.shape[1:].numel() * rows.element_size()
    received_bytes, sent_bytes = ([count * row_bytes for count in counts] for counts in (receive, send))
    dist.all_to_all_single(_as_bytes(result), _as_bytes(rows.contiguous()), received_bytes, sent_bytes, group)
    return result


def _as_bytes(tensor: Tensor) -> Tensor:
    """Backends differ in the dtypes that they carry, but all carry bytes."""
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8)


class _Exchange(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, send: list[int], receive: list[int], group: Any) -> Tensor:
        ctx.way_back = receive, send, group
        return _all_to_all(rows, send, receive, group)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        return _exchange(gradients[0], *ctx.way_back), None, None, None


def _exchange(rows: Tensor, send: list[int], receive: list[int], group: dist.ProcessGroup | None) -> Tensor:
    received: Tensor = _Exchange.apply(rows, send, receive, group)  # type: ignore[no-untyped-call]
    return received
