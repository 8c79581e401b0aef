"""Makes original IDs and labels dense, whatever their number.

Each parsing task leaves codes and dictionaries of bounded size. The dictionaries of a space are cut at the same
sampled keys, one task merges each range and ranks its distinct keys, and the ranks go back to map the codes.
The bounds of the ranges change with the budget; the ranks do not.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from ...storage.inputs.keys import SavedKeys
from ...storage.location import Location
from ...storage.scratch import Saved
from ...tasks.ingest import numbering as tasks
from ...tasks.ingest.encoding import Dictionary
from ...tasks.ingest.numbering import Merged, Ranged, Renumbered, Share
from ..run import Run

MERGE_KEY_BYTES = 64  # working memory for each key of a range, besides three times its text
RANGE_BYTES = 48 << 20  # ranges that fit the cache better merge faster
FEW_RANGES = 64


@dataclass
class Coded:
    """A dictionary, and the chunks of codes into it."""

    dictionary: Dictionary
    first_row: int | None  # if it lists rows of the node table
    chunks: list[Saved] = field(default_factory=list)


@dataclass
class Space:
    """Keys that are numbered together: by the rows of a node table if there is one, or else ascending."""

    as_text: bool = False
    has_table: bool = False
    coded: list[Coded] = field(default_factory=list)

    @property
    def kind(self) -> str:
        kinds = {each.dictionary.keys.kind for each in self.coded}
        signs_clash = "uint64" in kinds and any(each.dictionary.negative for each in self.coded)
        return "text" if self.as_text or signs_clash or "text" in kinds else max(kinds, default="int64")


@dataclass(frozen=True)
class Numbering:
    kind: str
    keys: list[SavedKeys]  # by input ID
    repeated: tuple[int, Any] | None  # the first row of the node table that repeats a key, and that key
    odd: str | None  # a key that is the reason why others are not integers

    @property
    def count(self) -> int:
        return sum(map(len, self.keys))


def _unify(run: Run, spaces: Sequence[Space]) -> None:
    kinds = [space.kind for space in spaces]
    odd = [
        (each, kind)
        for space, kind in zip(spaces, kinds, strict=True)
        for each in space.coded
        if each.dictionary.keys.kind != kind
    ]
    folder = run.folder("keys")
    jobs = [(each.dictionary, kind, folder / number) for number, (each, kind) in enumerate(odd)]
    for (each, _), converted in zip(odd, run.map("convert IDs", tasks.convert_keys, jobs), strict=True):
        each.dictionary = converted


def _bounds(space: Space, task_bytes: int) -> list[Any]:
    """Keys that cut a space into ranges which fit a task, with room for the error of sampling."""
    weighted = sorted(
        (
            key,
            (MERGE_KEY_BYTES + 3 * len(key if isinstance(key, str) else ""))
            * len(each.dictionary.keys)
            / len(each.dictionary.sample),
        )
        for each in space.coded
        for key in each.dictionary.sample
    )
    totals = np.cumsum([weight for _, weight in weighted])
    if not weighted:
        return []
    size = min(task_bytes / 2, max(RANGE_BYTES, totals[-1] / FEW_RANGES))
    cuts = np.searchsorted(totals, np.linspace(0, totals[-1], int(totals[-1] / size) + 2)[1:-1])
    return list(dict.fromkeys(weighted[cut][0] for cut in cuts.tolist()))


def _split(run: Run, spaces: Sequence[Space], folder: Location) -> list[list[Ranged]]:
    bounds = [_bounds(space, run.budget.task_bytes) for space in spaces]
    jobs = [
        (each.dictionary.keys, cuts) for space, cuts in zip(spaces, bounds, strict=True) if cuts for each in space.coded
    ]
    split = iter(
        run.map("split IDs", tasks.split_by_range, [(*job, folder / number) for number, job in enumerate(jobs)])
    )
    return [
        [
            next(split) if cuts else Ranged(each.dictionary.keys, None, np.array([0, len(each.dictionary.keys)]))
            for each in space.coded
        ]
        for space, cuts in zip(spaces, bounds, strict=True)
    ]


def _merge(run: Run, spaces: Sequence[Space], ranged: Sequence[Sequence[Ranged]]) -> list[list[Merged]]:
    jobs: list[tuple[Any, ...]] = []
    folder, counts = run.folder("ids"), [len(group[0].offsets) - 1 if group else 0 for group in ranged]
    for space, group, count in zip(spaces, ranged, counts, strict=True):
        kind = space.kind
        for number in range(count):
            shares = [
                Share(each.keys, each.codes, int(each.offsets[number]), int(each.offsets[number + 1]), coded.first_row)
                for each, coded in zip(group, space.coded, strict=True)
                if each.offsets[number] < each.offsets[number + 1]
            ]
            jobs.append((shares, kind, space.has_table, folder / len(jobs)))
    merged = iter(run.map("rank IDs", tasks.merge_range, jobs))
    return [[next(merged) for _ in range(count)] for count in counts]


def _numbering(space: Space, merged: Sequence[Merged]) -> Numbering:
    listed = sorted((each for each in space.coded if each.first_row is not None), key=lambda each: each.first_row or 0)
    keys = [each.dictionary.keys for each in listed] + [each.keys for each in merged if each.keys is not None]
    repeated = min((each.repeated for each in merged if each.repeated), default=None)
    return Numbering(
        space.kind, keys, repeated, next(filter(None, (each.dictionary.odd for each in space.coded)), None)
    )


def number_spaces(run: Run, named: Mapping[str, Space]) -> tuple[dict[str, Numbering], dict[Saved, Renumbered]]:
    """Each space's keys, and what each chunk of codes becomes."""
    spaces, scratch = list(named.values()), run.folder("ranges")
    _unify(run, spaces)
    ranged = _split(run, spaces, scratch)
    merged = _merge(run, spaces, ranged)
    numberings = [_numbering(*each) for each in zip(spaces, merged, strict=True)]

    jobs: list[tuple[Any, ...]] = []
    folder = run.folder("numbered")
    for space, group, results, numbering in zip(spaces, ranged, merged, numberings, strict=True):
        firsts = [0, *accumulate(len(each.keys or ()) for each in results)]
        used = np.zeros(len(results), np.int64)
        for coded, each in zip(space.coded, group, strict=True):
            sizes = np.diff(each.offsets)
            ranks = [
                (results[n].ranks.rows().cut(int(used[n]), int(used[n] + sizes[n])), firsts[n])
                for n in np.flatnonzero(sizes).tolist()
            ]
            used += sizes
            if coded.chunks:
                jobs.append(
                    (coded.dictionary.keys, each.codes, ranks, coded.chunks, numbering.count, folder / len(jobs))
                )
    renumbered = run.map("map IDs", tasks.renumber, jobs)
    chunks = {
        old: new for job, news in zip(jobs, renumbered, strict=True) for old, new in zip(job[3], news, strict=True)
    }
    run.free(scratch)
    return dict(zip(named, numberings, strict=True)), chunks
