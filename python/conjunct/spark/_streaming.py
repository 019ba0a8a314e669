"""Streaming DataFrames, with each tile's rows in Spark's state store.

A micro-batch adds one parcel to a tile for each input, and drops those whose time is up by the
core's clocks, so only what is new is written. Every tile gets each input's latest rows to set those
by. Spark's watermark is not used, as a single stray date would empty the tiles.
"""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Row
from pyspark.sql.streaming.stateful_processor import StatefulProcessor, StatefulProcessorHandle

from .._results import input_of, row_labels, rows_of
from .._sources import as_batch
from ._split import Split, arrow_schema, pack, unpack

_USUAL_TILES = 16
_STORE = "spark.sql.streaming.stateStore.providerClass"
_ROCKSDB = "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"
_RESULTS_AT_ONCE = 65_536
_LOG = logging.getLogger("conjunct")


def run(split: Split, frames: list[DataFrame], partitions: int | None) -> DataFrame:
    # No other store of Spark's can change a part of a key's state.
    if (settings := frames[0].sparkSession.conf).get(_STORE, None) is None:
        settings.set(_STORE, _ROCKSDB)
    split.paced_tiles = _USUAL_TILES if partitions is None else partitions
    split.atlas = split.plan.atlas([], split.paced_tiles)
    schema = split.results_schema()
    wanted = arrow_schema(schema)

    def unpacked(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (unpack(it.as_buffer()).cast(wanted) for batch in batches for it in batch["rows"])

    by_tile = split.parcels(frames, is_ordered=False).groupBy("tile")
    return by_tile.transformWithState(Tile(split), "rows binary", "Append", "None").mapInArrow(
        unpacked, schema
    )


class Tile(StatefulProcessor):
    def __init__(self, split: Split) -> None:
        self.split = split

    def init(self, handle: StatefulProcessorHandle) -> None:
        self.head = handle.getValueState("head", "atlas binary, clocks binary, parcels long")
        self.held = handle.getMapState("held", "number long", "input int, latest long, rows binary")

    def handleInputRows(self, key: Any, rows: Iterator[Row], timerValues: Any) -> Iterator[Row]:
        split = self.split
        atlas, clocks, number = self.head.get() or (split.atlas, b"", 0)
        if atlas != split.atlas:
            raise ValueError("this checkpoint is of a query with other partitions or another reach")
        held = dict(sorted(self.held.iterator()))
        parcels = [(row["input"], unpack(row["rows"])) for row in rows]
        new = [(at, batch) for at, batch in parcels if at >= 0]
        old = [(at, unpack(parcel)) for at, _, parcel in held.values() if new]
        results = self._results(key[0], old, new) if new else ()

        expiring = {place: (at, latest) for place, (at, latest, _) in held.items()}
        for at, table in enumerate(split.tables(new)):
            if len(table):
                # The clocks are left to the pacers, or a stray date would count twice.
                batch = as_batch(table)
                _, latest, late, _ = split.plan.advance(bytes(clocks), at, batch)
                self.held.updateValue((number,), (at, latest, pack(batch)))
                expiring[(number,)] = (at, latest)
                number += 1
                if late:
                    _LOG.warning("%d records came late, and may have missed results", late)
        for at, table in enumerate(split.tables((~at, it) for at, it in parcels if at < 0)):
            clocks, _, _, cutoffs = split.plan.advance(bytes(clocks), at, as_batch(table))
        for place, (at, latest) in expiring.items():
            if latest < cutoffs[at]:
                self.held.removeKey(place)
        self.head.update((atlas, clocks, number))
        starts = range(0, len(results), _RESULTS_AT_ONCE)
        return (Row(rows=pack(results[start : start + _RESULTS_AT_ONCE])) for start in starts)

    def _results(
        self,
        tile: int,
        old: list[tuple[int, pa.RecordBatch]],
        new: list[tuple[int, pa.RecordBatch]],
    ) -> pa.RecordBatch:
        """Those that the tile owns, and that have a new record."""
        tables, old_rows = self.split.tables(old + new), list(map(len, self.split.tables(old)))
        flat = self.split.flat(tables)
        is_new = np.zeros(len(flat), bool)
        for label in row_labels(flat):
            is_new |= rows_of(flat, label).to_numpy() >= old_rows[input_of(label, len(tables))]
        flat = flat.filter(is_new)
        return self.split.nested(tables, flat.filter(self.split.is_owned(tile, tables, flat)))
