"""``halocut.verify``."""

import os
import tempfile
import uuid
from dataclasses import dataclass
from typing import Any

from .flows import verify as flow
from .flows.engines import Engine, Threads, connect
from .flows.resources import Resources
from .flows.run import running
from .storage.errors import DamagedError, InputError
from .storage.inputs.options import InputOptions
from .storage.location import Location, PathLike
from .storage.options import pick, refuse_unknown
from .storage.store import Store
from .tables import counted

LISTED_PROBLEMS = 10


@dataclass(frozen=True)
class Verified:
    """What passed."""

    store: str
    objects: int
    parts: int
    nodes: int
    edges: int
    compared_with_input: bool

    def __str__(self) -> str:
        text = f"{self.store} is sound: {counted(self.objects, 'stored object')} in {counted(self.parts, 'part')}."
        if self.compared_with_input:
            text += f" Its {counted(self.nodes, 'node')}, {counted(self.edges, 'edge')} and features equal the input's."
        return text


def verify(store: PathLike | Store, input: Any = None, **options: Any) -> Verified:
    """Check every stored object and every invariant; with `input`, also every edge and feature row against it.

    Raises `DamagedError`, listing what is wrong. The `options` are those that say how to read the input, as they
    were given to `partition`, and those for resources.
    """
    refuse_unknown(options, InputOptions, Resources)
    resources, reading = pick(Resources, options), pick(InputOptions, options)
    if input is None and reading != InputOptions():
        raise InputError("Options that say how to read the input were given without it. Add --input INPUT.")
    opened = Store.open(store.location if isinstance(store, Store) else store)
    opened.check_whole("verification")
    with connect(resources) as engine:
        findings = _check(engine, resources, opened, input, reading)
    if findings.problems or findings.differences:
        found = [*findings.problems, *findings.differences]
        lines = [f"{opened.location} failed verification:", *found[:LISTED_PROBLEMS]]
        if len(found) > LISTED_PROBLEMS:
            lines.append(f"... and {len(found) - LISTED_PROBLEMS:,} more.")
        if findings.differences:
            lines.append("Give the input and its options as they were for partitioning, or partition again.")
        raise DamagedError("\n  ".join(lines))
    sizes = opened.num_parts, opened.num_nodes, opened.num_edges
    return Verified(str(opened.location), findings.objects, *sizes, input is not None)


def _check(engine: Engine, resources: Resources, store: Store, input: Any, reading: InputOptions) -> flow.Findings:
    if resources.scratch is not None:
        parent = Location.of(resources.scratch)
    elif isinstance(engine, Threads) and not os.access(store.location.url, os.W_OK):
        parent = Location.of(tempfile.gettempdir())
    else:
        parent = store.location
    scratch = parent / f"halocut-verify-{uuid.uuid4().hex[:12]}"
    if input is None:
        with running(engine, scratch, resources.progress) as run:
            return flow.verify(run, store, None)
    from .flows.ingest import ingest
    from .storage.inputs.sources import describe

    source = describe(input, reading)
    with running(engine, scratch, resources.progress, source.locations) as run:
        return flow.verify(run, store, ingest(run, source))
