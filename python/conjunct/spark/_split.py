"""A job as the workers have it, and the parcels of rows that pass between them.

Spark shuffles and stores whole Arrow batches as bytes, which spares it converting each row.
"""

import dataclasses
import json
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from .. import _core
from .._jobs import Job
from .._results import as_records, input_of, nest, records_from, row_labels, rows_of
from .._sources import as_batch, is_named

# Beside each row: its place in its DataFrame, and in how many tiles it is.
ORDER, COPIES = "__conjunct_order", "__conjunct_copies"
PARCELS = "tile int, input int, rows binary"
_PARCELS = pa.schema({"tile": pa.int32(), "input": pa.int32(), "rows": pa.binary()})
_DEALT_AT_ONCE = 64 << 20


def pack(rows: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write(rows)
    return bytes(sink.getvalue())


def unpack(parcel: bytes | pa.Buffer) -> pa.RecordBatch:
    return pa.ipc.open_stream(parcel).read_next_batch()


def arrow_schema(schema: StructType) -> pa.Schema:
    return to_arrow_schema(schema, timezone="UTC")


@dataclasses.dataclass
class Split:
    job: Job
    schemas: list[pa.Schema]
    is_endless: bool
    atlas: bytes = b""
    # Of a stream: so many tiles are told how far each input has got, in parcels of input `~at`.
    paced_tiles: int = 0

    @classmethod
    def of(cls, job: Job, frames: list[DataFrame]) -> "Split":
        # The workers may not see the driver's files.
        pattern = job.options.get("pattern")
        if pattern is not None and is_named(pattern):
            pattern = Path(pattern).read_bytes()
        elif isinstance(pattern, DataFrame):
            pattern = pattern.toArrow()
        job = Job(job.is_join, {"threads": 1, **job.options, "pattern": pattern})
        split = cls(
            job, [arrow_schema(it.schema.toNullable()) for it in frames], frames[0].isStreaming
        )
        needed = [split._columns(at, "read") for at in range(len(frames))]
        split.schemas = [pa.schema(map(it.field, own)) for it, own in zip(split.schemas, needed)]
        return split

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "plan"}

    @cached_property
    def plan(self) -> _core.Plan:
        inputs = zip(self.job.names(len(self.schemas)), map(as_batch, self.empty_tables()))
        with self.job.written() as options:
            return _core.Plan(self.job.is_join, list(inputs), options, self.is_endless)

    @cached_property
    def layout(self) -> dict[str, Any]:
        return dict(json.loads(self.plan.layout()))

    def empty_tables(self) -> list[pa.Table]:
        return [schema.empty_table() for schema in self.schemas]

    def _columns(self, at: int, which: str) -> list[str]:
        """A field that the core names may be part of a column."""
        fields = [f"{field}." for field in self.layout[which][at]]
        is_whole = not self.layout["is_ids"] and not any(
            self.job.options.get(name) for name in ("keep", ("left_keep", "right_keep")[at])
        )
        names = self.schemas[at].names
        return [
            it for it in names if is_whole or any(field.startswith(f"{it}.") for field in fields)
        ]

    def needed(self, at: int, frame: DataFrame) -> DataFrame:
        return frame.select([f"`{name.replace('`', '``')}`" for name in self.schemas[at].names])

    def parcels(self, frames: list[DataFrame], is_ordered: bool) -> DataFrame:
        """Each tile's share of every input."""

        def dealt(at: int, frame: DataFrame) -> DataFrame:
            frame = self.needed(at, frame)
            if is_ordered:
                frame = frame.withColumn(ORDER, F.monotonically_increasing_id())
            # Spark would take a dot in a name for a path.
            frame = frame.toDF(*map(str, range(len(frame.columns))))
            return frame.mapInArrow(lambda batches: self._deal(at, batches), PARCELS)

        first, *others = (dealt(at, frame) for at, frame in enumerate(frames))
        return first.union(others[0]) if others else first

    def _deal(self, at: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for rows in _gathered(batches):
            fields = [*self.schemas[at], pa.field(ORDER, pa.int64())][: rows.num_columns]
            rows = rows.rename_columns([it.name for it in fields]).cast(pa.schema(fields))
            if self.paced_tiles and (pacers := self.plan.pacers(at, rows)):
                columns = [[it] * self.paced_tiles for it in (~at, pack(rows.take(pacers)))]
                yield pa.record_batch([range(self.paced_tiles), *columns], schema=_PARCELS)
            dealt = self.plan.deal(self.atlas, at, rows)
            rows = rows.take(dealt["row"])
            if self.layout["has_unmatched"]:
                rows = rows.append_column(COPIES, dealt["copies"].cast(pa.int32()))
            tiles, starts, counts = np.unique(dealt["tile"], return_index=True, return_counts=True)
            parcels = [pack(rows.slice(start, count)) for start, count in zip(starts, counts)]
            yield pa.record_batch([tiles, [at] * len(tiles), parcels], schema=_PARCELS)

    def tables(self, parcels: Iterable[tuple[int, pa.RecordBatch]]) -> list[pa.Table]:
        """Each input's rows among a tile's parcels."""
        parts: list[list[pa.RecordBatch]] = [[] for _ in self.schemas]
        for at, rows in parcels:
            parts[at].append(rows)
        return [
            pa.Table.from_batches(it) if it else none
            for it, none in zip(parts, self.empty_tables())
        ]

    def flat(self, tables: list[pa.Table]) -> pa.RecordBatch:
        options = self.job.options | {
            "within": self.layout["within"] or self.job.options.get("within")
        }
        return Job(self.job.is_join, options).flat(tables)

    def is_owned(self, tile: int, tables: list[pa.Table], flat: pa.RecordBatch) -> pa.Array:
        rows = {label: rows_of(flat, label).fill_null(-1) for label in row_labels(flat)}
        inputs = [input_of(label, len(tables)) for label in rows]
        batches = [as_batch(table) for table in tables]
        return pc.equal(
            self.plan.owners(self.atlas, batches, inputs, pa.record_batch(rows))["tile"], tile
        )

    def nested(self, tables: list[pa.Table], flat: pa.RecordBatch) -> pa.RecordBatch:
        def records(at: int, table: pa.Table) -> pa.Array:
            if not self.layout["is_ids"]:
                return as_records(table.select(self._columns(at, "written")))
            (name,) = self.layout["written"][at]
            while name not in table.schema.names:
                table = table.flatten()
            return table[name].combine_chunks().cast(pa.string())

        from_tables = records_from([records(at, table) for at, table in enumerate(tables)])
        return nest(flat, from_tables, self.job.is_join, self.layout["is_ids"])

    def results_schema(self) -> StructType:
        none = self.empty_tables()
        # A reference table would be called empty.
        with warnings.catch_warnings(action="ignore" if self.job.options.get("table") else None):
            schema = self.nested(none, self.flat(none)).schema
        return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Larger batches, so that a tile's share of each is worth a parcel."""
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        size += batch.nbytes
        if size >= _DEALT_AT_ONCE:
            yield pa.concat_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_batches(waiting)
