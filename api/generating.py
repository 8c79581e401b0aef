"""Synthetic graphs, to try halocut on and to measure it with."""

from typing import Any

from .flows.generate import Generated, generate_graph
from .flows.generate_options import GraphOptions, OutputOptions
from .flows.resources import Resources
from .storage.location import Location, PathLike
from .storage.options import pick, refuse_unknown


def generate(dest: PathLike, **options: Any) -> Generated:
    """Write a seeded graph with skewed degrees and planted communities to `dest`, in DGL's chunked format.

    The options are those of ``halocut generate``, such as ``preset``, ``scale``, ``nodes`` and ``edges``.
    The files depend on neither the workers nor the memory. A repeated call writes only those that are missing.
    """
    refuse_unknown(options, GraphOptions, OutputOptions, Resources)
    graph, output = pick(GraphOptions, options), pick(OutputOptions, options)
    return generate_graph(Location.of(dest), graph, output, pick(Resources, options))
