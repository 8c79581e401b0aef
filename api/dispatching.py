"""``halocut.dispatch``: what DGL's ``dispatch_data.py`` does, with its flags."""

import logging
from dataclasses import replace
from typing import Any

from .flows.assign.methods import choose_method
from .flows.assign.options import AssignOptions
from .flows.exports.dgl_options import GRAPH_FILE, GRAPHBOLT_FILE, DglChoices, listed, parse_forms
from .flows.exports.dgl_rules import check_type_names
from .flows.exports.direct import partition_for_dgl
from .flows.exports.dispatch_options import DispatchOptions, HostOptions
from .flows.exports.hosts import on_hosts
from .flows.layout_options import LayoutOptions
from .flows.partition import Job
from .flows.resources import Resources
from .flows.watched import Watched
from .storage.assignment import META
from .storage.errors import InputError
from .storage.inputs.chunked import describe_chunked, read_json
from .storage.inputs.options import InputOptions
from .storage.location import Location, PathLike
from .storage.options import pick, refuse_unknown

log = logging.getLogger(__name__)
CONFIG_NAME = "metadata.json"


def dispatch(
    in_dir: PathLike, partitions_dir: PathLike, out_dir: PathLike, *, overwrite: bool = False, **options: Any
) -> str:
    """Build DistDGL's partitions in `out_dir`, from a chunked graph and an assignment. Returns the config's path.

    The `options` are the flags of ``halocut dispatch``, with underscores.
    """
    refuse_unknown(options, DispatchOptions, HostOptions, Resources)
    flags, hosts, resources = (pick(DispatchOptions, options), pick(HostOptions, options), pick(Resources, options))
    if flags.log_level not in ("DEBUG", "INFO"):
        resources = replace(resources, progress=False)
    metadata, out = _metadata_file(Location.of(in_dir), flags.metadata_filename), Location.of(out_dir)
    if out.holds(metadata.parent) and metadata.parent.holds(out):
        raise InputError(f"--out-dir {out} is the input's folder, and both need a {CONFIG_NAME}. Give another folder.")
    document = read_json(metadata)
    source = describe_chunked(metadata, document, InputOptions())
    method = choose_method(AssignOptions(assignment=partitions_dir), source)
    if not flags.escape_names:
        check_type_names(document["node_type"], document["edge_type"])
    choices = _choices(flags, document.get("graph_name", metadata.parent.name), Location.of(partitions_dir) / META)
    _explain(flags)
    job = Job(source, method, LayoutOptions(), out, overwrite, inputs=Watched.of(source.locations, partitions_dir))
    with on_hosts(hosts, resources) as resources:
        partition_for_dgl(job, choices, resources)
    return (out / CONFIG_NAME).url


def _metadata_file(folder: Location, name: str) -> Location:
    metadata = Location.of(name) if name.startswith("/") else folder / name
    if not metadata.exists() or metadata.is_folder():
        raise InputError(f"There is no file {metadata}. Check --in-dir and --metadata-filename.")
    return metadata


def _choices(flags: DispatchOptions, graph_name: str, meta: Location) -> DglChoices:
    return DglChoices(
        graph_name=graph_name,
        config_name=CONFIG_NAME,
        graph_files=(GRAPHBOLT_FILE if flags.use_graphbolt else GRAPH_FILE,),
        forms=parse_forms(flags.graph_formats or "coo", flags.use_graphbolt),
        skip_features=tuple(listed(flags.skip_features)),
        escape_names=flags.escape_names,
        store_inner_node=flags.store_inner_node,
        store_inner_edge=flags.store_inner_edge,
        original_node_ids=flags.save_orig_nids,
        original_edge_ids=flags.save_orig_eids,
        part_method=read_json(meta).get("algo_name") if meta.parent.is_folder() and meta.exists() else None,
        always_typed=True,
    )


def _explain(flags: DispatchOptions) -> None:
    if not flags.use_graphbolt:
        for name in ("store_eids", "store_inner_node", "store_inner_edge"):
            if getattr(flags, name):
                log.warning("--%s is for --use-graphbolt: graph.dgl always stores that.", name.replace("_", "-"))
