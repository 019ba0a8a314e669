import datetime
import doctest
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import conjunct

TRIANGLE = pa.table({"x": [0, 4, 0], "y": [0, 0, 3]})


def ids(pairs):
    return sorted((int(it["left"]["id"]), int(it["right"]["id"])) for it in pairs.to_pylist())


def brute_force(left, right, arcsec, seconds=np.inf):
    def vectors(table):
        ra, dec = np.radians(table["ra"]), np.radians(table["dec"])
        return np.stack([np.cos(ra) * np.cos(dec), np.sin(ra) * np.cos(dec), np.sin(dec)], 1)

    chords = np.linalg.norm(vectors(left)[:, None] - vectors(right)[None], axis=2)
    times = [it["time"].cast(pa.int64()).to_numpy() / 1e6 for it in (left, right)]
    meets = (chords <= 2 * np.sin(np.radians(arcsec / 7200))) & (
        abs(times[0][:, None] - times[1]) <= seconds
    )
    return sorted(
        (left["id"][a].as_py(), right["id"][b].as_py()) for a, b in zip(*np.nonzero(meets))
    )


def test_every_kind_of_input_gives_the_pairs_of_brute_force(stars, tmp_path):
    import astropy.table
    import astropy.units as u
    import polars
    from astropy.coordinates import SkyCoord

    left, right = stars
    expected = brute_force(left, right, 40)
    assert len(expected) > 500
    pyarrow.csv.write_csv(left, tmp_path / "left.csv")
    columns = {name: left[name].to_numpy() for name in ("id", "ra", "dec")}
    in_radians = {name: (columns[name] * u.deg).to(u.rad) for name in ("ra", "dec")}
    for source in [
        left,
        left.to_pandas().set_index("id"),
        polars.from_arrow(left).with_columns(notes=polars.lit(["a view of a long string"])),
        left.to_reader(max_chunksize=100),
        left.to_batches(max_chunksize=100),
        tmp_path / "left.csv",
        columns,
        np.rec.fromarrays(columns.values(), names=list(columns)),
        astropy.table.Table(
            {name: it.astype(it.dtype.newbyteorder(">")) for name, it in columns.items()}
        ),
        astropy.table.QTable(columns | in_radians),
        astropy.table.QTable({"id": columns["id"], "coord": SkyCoord(**in_radians)}),
    ]:
        assert ids(conjunct.join(source, right, within=40 * u.arcsec)) == expected, type(source)


def test_results_have_the_fields_of_ndjson_and_records_keep_their_types(tmp_path):
    left = pa.table(
        {"id": [2**60, 7], "x": [0.0, 9.0], "y": [0, 0], "tags": [["a"], []], "raw": [b"1", b""]}
    )
    right = pa.table({"id": pa.array(["b"]).dictionary_encode(), "x": [0.6], "y": [0.8]})
    (a, lone), (b,) = left.to_pylist(), right.to_pylist()
    pairs = conjunct.join(left, right, within=1, how="left")
    assert pairs.to_pylist() == [
        {"left": a, "right": b, "distance": 1.0, "x": 0.3, "y": 0.4},
        {"left": lone, "right": None, "distance": None, "x": 9.0, "y": 0.0},
    ]
    assert json.loads(pairs.schema.metadata[b"conjunct.stats"])["left"]["read"] == 2
    assert conjunct.join(left, right, within=0.1, how="left").schema == pairs.schema
    assert conjunct.join(left, right, within=1, emit="ids").to_pylist() == [
        {"left": str(2**60), "right": "b"}
    ]
    cut = conjunct.join(left, right, within=1, keep=["id"], how="left")
    assert [cut[side].to_pylist() for side in ("left", "right")] == [
        [{"id": 2**60}, {"id": 7}],
        [{"id": "b"}, None],
    ]
    for options in [{"count": True}, {"output": tmp_path / "pairs.ndjson"}]:
        assert conjunct.join(left, right, within=1, **options).to_pylist() == [{"count": 1}]
    assert list(json.loads((tmp_path / "pairs.ndjson").read_text())) == pairs.schema.names


def test_no_option_changes_what_a_record_looks_like(tmp_path):
    left = pa.table({"x": [0, 9], "y": [0, 0], "mag": [1.0, None], "tags": [["a"], []]})
    right = pa.table({"x": [0, 5], "y": [0, 0], "mag": [2.0, None]})
    pairs = conjunct.join(left, right, within=1)
    assert conjunct.join(left, right, within=1, emit="records").equals(pairs)
    assert conjunct.join(left, right, within=1, limit=0).equals(pairs[:0])
    pyarrow.csv.write_csv(right, tmp_path / "right.csv")
    cut = conjunct.join(left, tmp_path / "right.csv", within=1, keep=["mag"], how="full")
    assert {it["x"]: (it["left"], it["right"]) for it in cut.to_pylist()} == {
        0: ({"mag": 1}, {"mag": 2}),
        9: ({"mag": None}, None),
        5: (None, {"mag": None}),
    }


def test_matches_and_encounters():
    points = pa.table({"id": list("cabz"), "x": [0, 0, 40, 7], "y": [30, 0, 0, 7]})
    shape = {"pattern": TRIANGLE, "size": "10..100", "tolerance": 0.01}
    (found,) = conjunct.match(points, **shape).to_pylist()
    assert [it["id"] for it in found["members"]] == list("abc") and found["size"] == pytest.approx(
        50
    )
    assert list(found) == ["members", "size", "size_range", "residual", "mirrored"]
    chained = conjunct.join(points, points, within=0, emit="ids", **shape)
    assert chained["members"].to_pylist() == [[["a", "a"], ["b", "b"], ["c", "c"]]]
    assert conjunct.match(points[:2], **shape).schema == conjunct.match(points, **shape).schema

    tracks = pa.table({"key": list("abab"), "x": [0] * 4, "y": [0] * 4, "time": [0, 0, 5, 5]})
    events = conjunct.join(
        tracks,
        self=True,
        within=1,
        span="1s",
        encounters=datetime.timedelta(seconds=9),
        fields={"key": "key"},
    )
    assert events.select(["event", "keys", "pairs"]).to_pylist() == [
        {"event": "start", "keys": ["a", "b"], "pairs": 1},
        {"event": "end", "keys": ["a", "b"], "pairs": 2},
    ]


def test_streams_yield_results_before_they_end(stars):
    left, right = stars
    parts = [it.to_batches(max_chunksize=200) for it in stars]
    batches = list(conjunct.join_batches(*parts, within="40arcsec", span="100s"))
    assert ids(pa.Table.from_batches(batches)) == brute_force(left, right, 40, 100)

    endless = (pa.table({"x": [step], "y": [0]}) for step in itertools.count())
    pairs = conjunct.join_batches(endless, self=True, within=1, window=10)
    assert next(pairs).to_pylist()[0]["right"] == {"x": 1, "y": 0}
    pairs.close()


def test_errors_and_warnings_are_the_programs(stars):
    with pytest.raises(ValueError, match="--within needs one of the units"):
        conjunct.join(*stars, within="5m")
    with pytest.raises(ValueError, match='"wihtin" is not an option of join'):
        conjunct.join(*stars, wihtin="5arcsec")
    with pytest.raises(RuntimeError, match="absent.csv"):
        conjunct.join("absent.csv", stars[1], within="5arcsec")
    with pytest.warns(conjunct.ConjunctWarning) as caught:
        conjunct.join(pa.table({"ra": [0, 0], "dec": [0, 99]}), stars[1], within="5arcsec")
    assert "left, row 2: rejected" in str(caught[0].message)

    def broken():
        yield TRIANGLE
        raise KeyError("the feed's own")

    with pytest.raises(KeyError):
        list(conjunct.join_batches(broken(), TRIANGLE, within=1, window=9))


def test_another_thread_runs_and_ctrl_c_ends_an_endless_search():
    crowd = pa.table(dict(zip("xy", np.random.default_rng(0).random((2, 20_000)))))
    # A shell starts its background jobs with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        conjunct.match(crowd, pattern=TRIANGLE, size="0.1..1", tolerance=0.04, count=True)


def test_ctrl_c_leaves_a_whole_file(tmp_path):
    released = threading.Event()

    def feed():
        # By the time that so many are taken, the first have been joined.
        yield from [TRIANGLE] * 50
        os.kill(os.getpid(), signal.SIGINT)
        released.wait()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    options = {"within": 0, "table": "right", "threads": 1, "output": tmp_path / "pairs.parquet"}
    with pytest.raises(KeyboardInterrupt):
        list(conjunct.join_batches(feed(), pa.concat_tables([TRIANGLE] * 500), **options))
    written = options["output"].read_bytes()
    released.set()
    assert len(pyarrow.parquet.read_table(pa.BufferReader(written))) >= 1500


def test_the_examples_in_the_manual_run(monkeypatch):
    assert doctest.testmod(conjunct) == (0, 7)
    monkeypatch.chdir(Path(__file__).parents[2])
    pages = [Path(name).read_text() for name in ("README.md", "docs/python.md")]
    examples = [it for page in pages for it in re.findall("```python\n(.*?)```", page, re.DOTALL)]
    local = [example for example in examples if "spark" not in example]
    assert len(local) >= 2
    for example in local:
        subprocess.run([sys.executable, "-c", example], check=True)


def test_astropys_own_values_will_do():
    import astropy.units as u
    from astropy.coordinates import SkyCoord

    sky = SkyCoord([10, 10.002, 10] * u.deg, [0, 0, 0.001] * u.deg)
    assert len(conjunct.join(sky, self=True, within=1.1 * sky[0].separation(sky[2]))) == 1
    sizes = (1e-5 * u.rad, None)
    assert len(conjunct.match(sky.galactic, pattern=sky, size=sizes, tolerance="1%")) == 1
    with pytest.warns(conjunct.ConjunctWarning, match="left: 1 with no position"):
        conjunct.join({"x": [np.nan], "y": [0]}, TRIANGLE, within=1, how="left")
