"""Python's join of arrays in memory, beside scipy and astropy.

With a command for its arguments, it prints only the seconds that the same call takes on tables.
"""

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

import conjunct

ARCSEC = 2


def catalogues(data: Path) -> dict[str, list[pa.Table]]:
    """Each table has `id`, `ra` and `dec`, in no order."""
    rng = np.random.default_rng(2027)
    ra, dec = rng.uniform(0, 360, 10**6), np.degrees(np.arcsin(rng.uniform(-0.999, 0.999, 10**6)))
    errors = rng.normal(0, 1.5 / 3600, (2, 10**6))
    found = {"A million by a million": [(ra, dec), ((ra + errors[0]) % 360, dec + errors[1])]}
    if (data / "stars").is_dir():
        real = [csv.read_csv(data / f"stars/{name}_allsky.csv.gz") for name in ("gaia", "tycho")]
        found["Gaia and Tycho"] = [(it["ra"].to_numpy(), it["dec"].to_numpy()) for it in real]

    def table(ra: NDArray[Any], dec: NDArray[Any]) -> pa.Table:
        order = rng.permutation(len(ra))
        return pa.table({"id": order, "ra": ra[order], "dec": dec[order]})

    return {name: [table(*side) for side in sides] for name, sides in found.items()}


def race(work: str, rivals: dict[str, Callable[[], object]]) -> None:
    """Prints a row for each rival after the first, which must all give the same answer."""
    best, answers = dict.fromkeys(rivals, np.inf), set[Any]()
    for name, run in list(rivals.items()) * 3:
        start = time.perf_counter()
        answers.add(run())
        best[name] = min(best[name], time.perf_counter() - start)
    assert len(answers) == 1, answers
    (_, ours), *peers = best.items()
    for name, theirs in peers:
        print(
            f"| {work} | {min(answers)} | {ours:.2f} | {name} | {theirs:.2f} | {theirs / ours:.1f}× |"
        )


def heading(title: str) -> None:
    print(f"\n### {title}\n\n| Work | Answer | conjunct, s | Peer | Peer, s | Ratio |")
    print("|---|---:|---:|---|---:|---:|")


def with_scipy(left: pa.Table, right: pa.Table) -> int:
    from scipy.spatial import cKDTree

    def tree(table: pa.Table) -> Any:
        ra, dec = np.radians(table["ra"]), np.radians(table["dec"])
        vectors = np.stack([np.cos(ra) * np.cos(dec), np.sin(ra) * np.cos(dec), np.sin(dec)], 1)
        return cKDTree(vectors, balanced_tree=False, compact_nodes=False)

    chord = 2 * np.sin(np.radians(ARCSEC / 3600) / 2)
    return len(tree(left).sparse_distance_matrix(tree(right), chord, output_type="ndarray"))


def with_astropy(left: pa.Table, right: pa.Table) -> int:
    from astropy import units
    from astropy.coordinates import SkyCoord, search_around_sky

    skies = [
        SkyCoord(it["ra"].to_numpy(), it["dec"].to_numpy(), unit="deg") for it in (left, right)
    ]
    return len(search_around_sky(*skies, ARCSEC * units.arcsec)[0])


def beside_peers(work: str, tables: list[pa.Table]) -> None:
    rivals: dict[str, Callable[[], object]] = {
        "conjunct": lambda: len(conjunct.join(*tables, within=f"{ARCSEC}arcsec")),
        "cKDTree": lambda: with_scipy(*tables),
        "search_around_sky": lambda: with_astropy(*tables),
    }
    race(work, rivals)


def seconds_for(command: list[str]) -> float:
    inputs, *flags = " ".join(command[1:]).split(" --")
    tables = [csv.read_csv(name) for name in inputs.split()]
    options = {name: value or True for name, _, value in (it.partition(" ") for it in flags)}
    warnings.simplefilter("ignore")
    call = getattr(conjunct, command[0])
    # The first call also loads libraries.
    call(*(it[:1] for it in tables), **options)
    start = time.perf_counter()
    call(*tables, **options)
    return time.perf_counter() - start


if __name__ == "__main__":
    if len(sys.argv) > 2:
        print(seconds_for(sys.argv[1:]))
    else:
        heading(f"Python, within {ARCSEC}″")
        for name, sides in catalogues(Path(sys.argv[1])).items():
            beside_peers(name, sides)
