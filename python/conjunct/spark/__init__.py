"""`join` and `match` on Spark's DataFrames, whether batch or streaming.

The records are dealt into tiles that overlap by the query's reach. Each tile runs the same core as
`conjunct.join`, and keeps the results that it owns, so they are those of a single process.
"""

from typing import Any

from pyspark.sql import DataFrame

from .._jobs import Job
from .._sources import Source
from . import _batch, _streaming
from ._split import Split

__all__ = ["join", "match"]


def join(
    left: DataFrame,
    right: DataFrame | None = None,
    *,
    partitions: int | None = None,
    **options: Any,
) -> DataFrame:
    """As `conjunct.join`. `partitions` is the number of tiles, which a batch job can choose itself.

    What cannot be split exactly raises `ValueError` at once, with the reason.
    """
    return _run(Job(True, options), [left] if right is None else [left, right], partitions)


def match(
    feed: DataFrame, *, pattern: Source, partitions: int | None = None, **options: Any
) -> DataFrame:
    """As `conjunct.match`. The pattern is a file on the driver, or a small table or DataFrame."""
    return _run(Job(False, {**options, "pattern": pattern}), [feed], partitions)


def _run(job: Job, frames: list[DataFrame], partitions: int | None) -> DataFrame:
    if len({frame.isStreaming for frame in frames}) > 1:
        raise ValueError(
            "one DataFrame is streaming and the other is not; join each micro-batch in foreachBatch"
        )
    split = Split.of(job, frames)
    run = _streaming.run if split.is_endless else _batch.run
    return run(split, frames, partitions)
