"""What every source made of tables says about itself."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..location import Location
from .model import FeatureInput
from .selection import Selection
from .tabular import Tabular

LISTED = 8


def listing(items: Sequence[str], separator: str = ", ") -> str:
    more = [f"and {len(items) - LISTED:,} more"] if len(items) > LISTED + 1 else items[LISTED:]
    return separator.join([*items[:LISTED], *more])


def with_features(features: Sequence[FeatureInput]) -> str:
    return "; features " + listing([f"{each.name} ({each.values})" for each in features]) if features else ""


def summarise(title: str, nodes: Sequence[str], edges: Sequence[str], *others: str) -> str:
    groups = [
        listing([f"{kind} {line}" for line in lines], "\n  ") for kind, lines in (("nodes", nodes), ("edges", edges))
    ]
    return "\n  ".join(filter(None, [title, *groups, *others]))


def tables_of(selections: Iterable[Selection]) -> list[Tabular]:
    return list(dict.fromkeys(table for selection in selections for table, _ in selection.parts))


def locations_of(selections: Iterable[Selection]) -> tuple[Location, ...]:
    return tuple(dict.fromkeys(table.location for table in tables_of(selections) if table.location))


def facts_of(selections: Iterable[Selection]) -> list[Any]:
    """What decides the arrays that `selections` give, wherever their folder is."""
    return [
        (each.what, str(each), each.space, each.fill, each.lenient, [_facts_of_part(*part) for part in each.parts])
        for each in selections
    ]


def _facts_of_part(table: Tabular, columns: tuple[int, ...]) -> list[Any]:
    return [table.location and table.location.name, table.stamp_of(columns), table.layout, columns]


def staging_bytes(selections: Sequence[Selection], most_bytes: int = 16 << 20) -> tuple[int, int]:
    """About how much input must be parsed into scratch, and how much scratch that takes."""
    parsed: dict[Tabular, set[int]] = {}
    staged = 0
    for each in selections:
        for table, columns in each.parts:
            if each.kind in ("id", "category") or table.pieces(columns, most_bytes, each.fill) is None:
                parsed.setdefault(table, set()).update(columns)
                staged += each.nbytes * table.rows // max(1, each.rows)
    return sum(part.size for table, used in parsed.items() for part in table.slices(tuple(used), 1 << 62)), staged
