"""The formats that a store can be exported to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...storage.store import Store
from .dgl import plan_dgl
from .dgl_options import DglOptions
from .driver import Layout
from .parquet import plan_parquet
from .pyg import plan_pyg


@dataclass(frozen=True)
class Format:
    options: type  # an option group (see ``storage.options``); formats may share one
    plan: Callable[[Store, Any], Layout]


@dataclass(frozen=True)
class NoOptions:
    """For the formats that have none."""


FORMATS = {
    "dgl": Format(DglOptions, plan_dgl),
    "graphbolt": Format(DglOptions, partial(plan_dgl, graphbolt=True)),
    "pyg": Format(NoOptions, plan_pyg),
    "parquet": Format(NoOptions, plan_parquet),
}
OPTION_GROUPS = tuple(dict.fromkeys(each.options for each in FORMATS.values() if each.options is not NoOptions))
