"""Spark on two executors, beside a grid join in Spark SQL; and the halos and balance of tiles."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from arrays import ARCSEC, catalogues, heading, race
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

import conjunct.spark
from conjunct._jobs import Job
from conjunct._sources import as_batch
from conjunct.spark._split import Split


def in_sql(left: DataFrame, right: DataFrame) -> DataFrame:
    """Cubes round unit vectors. A right star is copied only to the cubes that it can reach."""
    chord = 2 * np.sin(np.radians(ARCSEC / 3600) / 2)
    side = 100 * chord

    def vectors(frame: DataFrame, name: str) -> DataFrame:
        ra, dec = F.radians("ra"), F.radians("dec")
        axes = {"x": F.cos(ra) * F.cos(dec), "y": F.sin(ra) * F.cos(dec), "z": F.sin(dec)}
        columns = (it.alias(f"{name}_{axis}") for axis, it in axes.items())
        return frame.select(F.struct("*").alias(name), *columns)

    left, right = vectors(left, "left"), vectors(right, "right")
    for axis in "xyz":
        left = left.withColumn(axis, F.floor(F.col(f"left_{axis}") / side))
        ends = (F.floor((F.col(f"right_{axis}") + step) / side) for step in (-chord, chord))
        right = right.withColumn(axis, F.explode(F.sequence(*ends)))
    apart = F.expr(" + ".join(f"pow(left_{axis} - right_{axis}, 2)" for axis in "xyz"))
    return left.join(right, list("xyz")).where(apart <= chord**2).select("left", "right")


def summary(pairs: DataFrame) -> tuple[int, ...]:
    """It reads every field of both records, so that no rival can leave any out."""
    return tuple(pairs.agg(F.count("*"), F.bit_xor(F.hash("left", "right"))).collect()[0])


def beside_sql(work: str, frames: list[DataFrame]) -> None:
    rivals: dict[str, Callable[[], object]] = {
        "conjunct": lambda: summary(conjunct.spark.join(*frames, within=f"{ARCSEC}arcsec")),
        "a grid in SQL": lambda: summary(in_sql(*frames)),
    }
    race(work, rivals)


def halos(work: str, tables: list[pa.Table], within: str) -> None:
    plan = Split(Job(True, {"within": within}), [it.schema for it in tables], False).plan
    rows, cells = sum(map(len, tables)), []
    samples = [as_batch(it[: len(it) * 32_768 // max(map(len, tables))]) for it in tables]
    for tiles in (2, 8, 32, 128):
        atlas = plan.atlas(samples, tiles)
        dealt = [plan.deal(atlas, at, as_batch(it))["tile"] for at, it in enumerate(tables)]
        loads = np.bincount(np.concatenate(dealt), minlength=tiles)
        cells.append(f"{loads.sum() / rows - 1:.3%}, {loads.max() / loads.mean():.2f}")
    print(f"| {work} | {within} | {' | '.join(cells)} |")


def main(data: Path, folder: str) -> None:
    found = catalogues(data)
    print("\n### Extra copies, and the fullest tile over the mean\n")
    print("| Records | Reach | 2 tiles | 8 | 32 | 128 |\n|---|---|---:|---:|---:|---:|")
    for work, tables in found.items():
        for within in ("2arcsec", "1arcmin", "1deg"):
            halos(work, tables, within)

    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, SPARK_WORKER_DIR=folder
    )
    # Spark's 200 shuffle partitions would only slow the peer on two cores.
    settings: dict[str, Any] = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "4",
        "spark.executor.memory": "4g",
    }
    spark = (
        SparkSession.builder.master("local-cluster[2,1,4096]").config(map=settings).getOrCreate()
    )
    heading(f"Spark, from Parquet, within {ARCSEC}″")
    for number, (work, tables) in enumerate(found.items()):
        paths = [f"{folder}/{number}-{side}.parquet" for side in ("left", "right")]
        for table, path in zip(tables, paths):
            pyarrow.parquet.write_table(table, path, row_group_size=100_000)
        beside_sql(work, [spark.read.parquet(path) for path in paths])
    spark.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), scratch)
