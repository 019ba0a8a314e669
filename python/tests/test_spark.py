import json
import os
import signal
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet
import pytest

import conjunct
import conjunct.spark
from conjunct._jobs import Job
from conjunct.spark._split import Split
from conjunct.spark._streaming import Tile

TRIANGLE = pa.table({"x": [0, 4, 0], "y": [0, 0, 3]})
SHAPE = {"pattern": TRIANGLE, "size": "30arcsec..90arcsec", "tolerance": "2arcsec"}


def rows(table):
    return sorted(json.dumps(row, default=str) for row in table.to_pylist())


@pytest.mark.parametrize(
    ("inputs", "partitions", "options"),
    [
        (2, 1, {"within": "40arcsec"}),
        (2, 16, {"within": "60arcsec", "span": "100s", "keep": ["id", "error"]}),
        (2, 8, {"fields": {"radius": "error:arcsec"}, "how": "full", "emit": "ids"}),
        (2, 8, {"within": "60arcsec", "nearest": "right", "how": "right"}),
        (1, 4, {"within": "40arcsec", "self": True}),
    ],
)
def test_a_join_equals_the_single_process(spark, stars, inputs, partitions, options):
    frames = [spark.createDataFrame(it) for it in stars[:inputs]]
    expected = rows(conjunct.join(*stars[:inputs], **options))
    assert len(expected) > 200
    assert (
        rows(conjunct.spark.join(*frames, partitions=partitions, **options).toArrow()) == expected
    )


def test_ties_and_awkward_columns_come_out_as_in_the_single_process(spark):
    def grid(step):
        columns = ("id as `a.b`", f"id * {step} % 19 as x", "id % 23 as y", "id * 37 % 101 as t")
        return spark.range(200).selectExpr(*columns)

    frames = grid(3), grid(7)
    options = {"within": 1.5, "span": "1h", "nearest": "left", "how": "left"}
    expected = rows(conjunct.join(*(it.toArrow() for it in frames), **options))
    assert rows(conjunct.spark.join(*frames, partitions=16, **options).toArrow()) == expected


def test_a_match_equals_the_single_process(spark, stars):
    expected = rows(conjunct.match(stars[0], **SHAPE))
    assert len(expected) > 40
    assert (
        rows(
            conjunct.spark.match(spark.createDataFrame(stars[0]), partitions=16, **SHAPE).toArrow()
        )
        == expected
    )


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"window": 10}, "--window cannot be split"),
        ({"region": "incremental"}, "estimated --region"),
        ({**SHAPE, "size": "30arcsec.."}, "no maximum"),
    ],
)
def test_what_cannot_be_split_is_refused(spark, stars, options, reason):
    frames = [spark.createDataFrame(it[:1]) for it in stars]
    with pytest.raises(ValueError, match=reason):
        conjunct.spark.join(*frames, within="1arcsec", **options)


def test_a_streaming_match_needs_a_span(spark):
    feed = spark.readStream.format("rate").load().selectExpr("value as ra", "0 as dec")
    with pytest.raises(ValueError, match="no --span"):
        conjunct.spark.match(feed, **SHAPE)


@pytest.mark.filterwarnings("ignore:the left times")
def test_a_tile_forgets_its_rows_by_times_that_came_to_other_tiles():
    def at(x, *times):
        return pa.record_batch({"x": [x] * len(times), "y": [0] * len(times), "t": list(times)})

    split = Split(Job(True, {"within": 1, "span": "10s"}), [at(0, 0).schema] * 2, True)
    split.atlas, split.paced_tiles = split.plan.atlas([], 4), 4
    own, other = (split.plan.deal(split.atlas, 0, at(x, 0))["tile"].to_pylist() for x in (9, 99))
    assert own[0] not in other
    tile, heads, held = Tile(split), [None], {}
    tile.head = SimpleNamespace(get=lambda: heads[-1], update=heads.append)
    tile.held = SimpleNamespace(
        iterator=held.items, updateValue=held.__setitem__, removeKey=held.pop
    )
    # One stray date moves no clock, even in the tile that has it.
    for side, batch, inputs_held in [
        (0, at(9, 100), [0]),
        (1, at(9, 9999), [0, 1]),
        (1, at(99, 100, 120), [0, 1]),
        (1, at(99, 121), [1]),
    ]:
        parcels = pa.Table.from_batches(split._deal(side, [batch])).to_pylist()
        list(tile.handleInputRows(own, (it for it in parcels if it["tile"] == own[0]), None))
        assert [it[0] for it in held.values()] == inputs_held


@pytest.mark.slow
def test_an_executor_may_die(spark, stars, tmp_path):
    def kill_one(batches):
        if not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            # Its parent is the daemon that forks Python's workers, whose parent is the executor.
            with open(f"/proc/{os.getppid()}/stat") as daemon:
                os.kill(int(daemon.read().rsplit(")")[-1].split()[1]), signal.SIGKILL)
        yield from batches

    pairs = conjunct.spark.join(*map(spark.createDataFrame, stars), within="40arcsec", partitions=4)
    survived = pairs.mapInArrow(kill_one, pairs.schema).toArrow()
    assert (tmp_path / "killed").exists()
    assert rows(survived) == rows(conjunct.join(*stars, within="40arcsec"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "inputs", "options"),
    [("join", 2, {"within": "60arcsec", "span": "100s"}), ("match", 1, {**SHAPE, "span": "400s"})],
)
def test_a_streaming_query_goes_on_from_its_checkpoint(
    spark, stars, tmp_path, call, inputs, options
):
    tables = stars[:inputs]
    stray = pa.scalar(4 * 10**15, tables[0]["time"].type)
    stray = tables[0][:1].set_column(3, "time", pa.array([stray]))
    schema = spark.createDataFrame(stray).schema
    for part in range(3):
        for at, table in enumerate(tables):
            (tmp_path / str(at)).mkdir(exist_ok=True)
            rows_now = table[part * len(table) // 3 : (part + 1) * len(table) // 3]
            rows_now = pa.concat_tables([rows_now, stray]) if part == at == 0 else rows_now
            pyarrow.parquet.write_table(rows_now, tmp_path / str(at) / f"{part}.parquet")
        frames = [
            spark.readStream.schema(schema).parquet(str(tmp_path / str(at))) for at in range(inputs)
        ]
        results = getattr(conjunct.spark, call)(*frames, partitions=4, **options)
        writer = results.writeStream.option("checkpointLocation", str(tmp_path / "checkpoint"))
        query = writer.trigger(availableNow=True).start(str(tmp_path / "out"))
        query.awaitTermination()
    expected = rows(getattr(conjunct, call)(*tables, **options))
    assert len(expected) > 10
    assert rows(spark.read.parquet(str(tmp_path / "out")).toArrow()) == expected
