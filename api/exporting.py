"""Writing a store in another framework's format."""

from dataclasses import asdict, fields
from typing import Any

from .flows.engines import connect
from .flows.exports.driver import owning, write_export
from .flows.exports.formats import FORMATS, OPTION_GROUPS
from .flows.resources import Resources
from .storage.errors import InputError, unknown_name
from .storage.location import Location, PathLike
from .storage.options import pick, refuse_unknown
from .storage.schema import fingerprint
from .storage.store import Store


def export(store: PathLike | Store, destination: PathLike, to: str, *, overwrite: bool = False, **options: Any) -> str:
    """Write a store, given as its path or as ``halocut.open`` returns it, into the folder `destination`.

    `to` names the format, and `options` are the flags of ``halocut export``. Returns the path of the file that
    the framework starts from, such as DGL's partition config. Repeating an export does only what is left of it.
    """
    if to not in FORMATS:
        raise unknown_name("export format", to, FORMATS)
    refuse_unknown(options, Resources, *OPTION_GROUPS)
    chosen: Any = pick(FORMATS[to].options, options)
    resources = pick(Resources, options)
    for name in set(options) - {field.name for group in (chosen, resources) for field in fields(group)}:
        raise InputError(f"--{name.replace('_', '-')} has no meaning with --to {to}. Leave it out.")
    opened, folder = store if isinstance(store, Store) else Store.open(store), Location.of(destination)
    opened.check_whole("an export")
    if opened.location.holds(folder):
        raise InputError(f"{folder} is within the store that is to be exported. Give a folder outside it.")
    layout, manifest = FORMATS[to].plan(opened, chosen), opened.manifest
    # A part's record has the digest of everything that the part holds.
    job = fingerprint(to, asdict(chosen), layout.config, manifest.job, [part.record for part in manifest.parts])
    with owning(folder) as claim, connect(resources) as engine:
        write_export(engine, claim, opened, layout, job, overwrite, resources)
    return (folder / layout.config_name).url
