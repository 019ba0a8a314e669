"""Whole DataFrames, in tiles of equal depth."""

import math

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType, LongType

from .._results import input_of, rows_of
from .._sources import as_batch
from ._split import COPIES, ORDER, Split, arrow_schema, unpack

_SAMPLE = 32_768
_ROWS_PER_TILE = 2_000_000
_LUCK = "__conjunct_luck"
_SIDES = ("left", "right")
# What an answer that other tiles may overrule is judged by.
_EVIDENCE = {
    f"{ORDER}_left": LongType(),
    f"{ORDER}_right": LongType(),
    "__conjunct_distance": DoubleType(),
    COPIES: LongType(),
    "__conjunct_turn": LongType(),
}


def run(split: Split, frames: list[DataFrame], partitions: int | None) -> DataFrame:
    samples, rows = _sample(split, frames)
    if split.layout["within"]:
        # Mere points with no distance are refused here, as no one tile can tell.
        split.job.flat(samples)
    cores = frames[0].sparkSession.sparkContext.defaultParallelism
    tiles = max(cores, math.ceil(rows / _ROWS_PER_TILE)) if partitions is None else partitions
    split.atlas = split.plan.atlas([as_batch(sample) for sample in samples], tiles)

    is_contested = split.layout["nearest"] is not None or split.layout["has_unmatched"]
    schema = split.results_schema()
    for name, kind in _EVIDENCE.items() if is_contested else ():
        schema = schema.add(name, kind)
    wanted = arrow_schema(schema)

    def in_tile(parcels: pa.Table) -> pa.Table:
        inputs, tile = parcels["input"].to_pylist(), parcels["tile"][0].as_py()
        tables = split.tables(zip(inputs, (unpack(it.as_buffer()) for it in parcels["rows"])))
        tables = [it.sort_by(ORDER) if ORDER in it.schema.names else it for it in tables]
        flat = split.flat(tables)
        if split.layout["nearest"] is None:
            is_kept = split.is_owned(tile, tables, flat)
            flat = flat.filter(
                pc.or_(is_kept, pc.is_null(flat["distance"])) if is_contested else is_kept
            )
        columns = split.nested(tables, flat).columns
        if is_contested:
            columns += _evidence(split, tables, flat)
        return pa.table(columns, names=wanted.names).cast(wanted)

    # Which record of one input is the earlier decides how a result is written.
    parcels = split.parcels(frames, is_ordered=is_contested or len(frames) == 1)
    # Tasks with as many bytes each would be too few, as parcels are much denser than rows.
    by_tile = parcels.repartitionById(1 << (tiles - 1).bit_length(), "tile").groupBy("tile")
    results = by_tile.applyInArrow(in_tile, schema)
    return _settled(results, split.layout["nearest"]) if is_contested else results


def _sample(split: Split, frames: list[DataFrame]) -> tuple[list[pa.Table], float]:
    """The same share of each input, in one pass, and about how many rows they have in all."""
    drawn = [
        split.needed(at, frame)
        .withColumn(_LUCK, F.rand(at))
        .orderBy(_LUCK)
        .limit(_SAMPLE)
        .toArrow()
        for at, frame in enumerate(frames)
    ]
    share = min(it[_LUCK][-1].as_py() if len(it) == _SAMPLE else 1.0 for it in drawn)
    samples = [it.filter(pc.field(_LUCK) <= share).drop_columns(_LUCK) for it in drawn]
    return samples, sum(map(len, samples)) / share


def _evidence(split: Split, tables: list[pa.Table], flat: pa.RecordBatch) -> list[pa.Array]:
    def of(side: str, name: str) -> pa.Array:
        table = tables[input_of(side, len(tables))]
        if name not in table.schema.names:
            return pa.nulls(len(flat), pa.int64())
        return table[name].take(rows_of(flat, side)).cast(pa.int64())

    copies = pc.coalesce(*(of(side, COPIES) for side in _SIDES))
    turns = pa.nulls(len(flat), pa.int64())
    if split.layout["nearest"] is not None:
        partner = _SIDES[1 - split.layout["nearest"]]
        at = input_of(partner, len(tables))
        turns = split.plan.turns(at, as_batch(tables[at]))["turn"].take(rows_of(flat, partner))
    return [*(of(side, ORDER) for side in _SIDES), flat["distance"], copies, turns]


def _settled(answers: DataFrame, nearest: int | None) -> DataFrame:
    """A record near an edge is answered in each of its tiles. Its nearest partner is the nearest
    in any, and it is unmatched only if it is so in all."""
    left, right, distance, copies, turn = map(F.col, _EVIDENCE)
    rivals = Window.partitionBy([left, right] if nearest is None else [(left, right)[nearest]])
    ranked = rivals.orderBy(distance.asc_nulls_last(), turn, left, right)
    is_best = F.row_number().over(ranked) == 1
    is_agreed = distance.isNotNull() | (F.count("*").over(rivals) == copies)
    judged = answers.withColumn(_LUCK, is_best & is_agreed).filter(_LUCK)
    return judged.drop(_LUCK, *_EVIDENCE)
