"""Spatial joins and point-pattern search on the plane, the earth and the sky.

Options are the program's flags, with underscores. A wrong one raises `ValueError`, and a run
that fails raises `RuntimeError`, each with the program's message.

>>> import conjunct, pyarrow as pa
>>> ships = pa.table({"name": ["Ada"], "lon": [4.0], "lat": [52.0]})
>>> buoys = pa.table({"name": ["near", "far"], "lon": [4.001, 5.0], "lat": [52.0, 52.0]})
>>> [pair["right"]["name"] for pair in conjunct.join(ships, buoys, within="100m").to_pylist()]
['near']
"""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ._jobs import ConjunctWarning, Job
from ._sources import Source

__all__ = ["ConjunctWarning", "join", "join_batches", "match", "match_batches"]


def join(left: Source, right: Source | None = None, **options: Any) -> pa.Table:
    """Pairs the records that meet. With `self=True` or `side=…`, there is only one input.

    An input is a path or a URL, an Arrow table or stream, a pandas, GeoPandas or polars frame, or
    an astropy table. The result has the fields of the program's NDJSON, and the JSON of `--stats`
    in its schema's metadata, under `conjunct.stats`.
    """
    return Job(True, options).table([left] if right is None else [left, right])


def match(feed: Source, *, pattern: Source, **options: Any) -> pa.Table:
    """Finds every set of records that forms the pattern. It is otherwise as `join`.

    >>> row = pa.table({"x": [0, 1, 2], "y": [0, 0, 0]})
    >>> points = pa.table({"x": [5, 5, 5, 9], "y": [10, 20, 30, 9]})
    >>> match(points, pattern=row, size="1..100", tolerance=0.01)["size"].to_pylist()
    [20.0]
    """
    return Job(False, {**options, "pattern": pattern}).table([feed])


def join_batches(
    left: Source, right: Source | None = None, **options: Any
) -> Iterator[pa.RecordBatch]:
    """As `join`, but yields results as they come.

    An Arrow stream, or any iterable of batches, tables or frames, is a live input here: it may be
    endless, and is read on a thread of its own. Closing the iterator ends the run.
    """
    return Job(True, options).batches([left] if right is None else [left, right])


def match_batches(feed: Source, *, pattern: Source, **options: Any) -> Iterator[pa.RecordBatch]:
    """As `match`, but yields results as they come, as `join_batches` does."""
    return Job(False, {**options, "pattern": pattern}).batches([feed])
