"""A billion records over loopback, from senders that drop and return. It reads Linux's /proc."""

import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

BLOCK = 500_000
JOB = "join listen://:0 listen://:0 --within 0.1 --window 1000000 --emit ids -o pairs.csv --stats stats.json"


def send(address: str, blocks: int, seed: int) -> None:
    """Each block has a connection of its own, which breaks off in the middle of a row."""
    places = np.random.default_rng(seed).integers(0, 10**6, (4, BLOCK, 2)) / 100
    texts = [
        ("x,y\n" + "".join(f"{x},{y}\n" for x, y in it.tolist()) + "1,").encode() for it in places
    ]
    host, port = address.split(":")
    for block in range(blocks):
        with socket.create_connection((host, int(port))) as connection:
            connection.sendall(texts[block % len(texts)])
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1)


def soak(program: str, records: int, flags: str) -> tuple[float, list[int]]:
    """The seconds of processor time, and the resident megabytes in each second."""
    blocks, resident = records // BLOCK // 2, []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        command = [program, *f"{JOB} {flags}".split()]
        run = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)
        assert run.stderr
        addresses = [run.stderr.readline().split()[-1] for _ in range(2 + ("--serve" in flags))]
        senders = [pool.submit(send, addresses[side], blocks, side) for side in (0, 1)]
        while not all(sender.done() for sender in senders):
            time.sleep(1)
            resident.append(
                int(Path(f"/proc/{run.pid}/statm").read_text().split()[1]) * 4096 // 10**6
            )
            for path in ("/metrics", "/view.json") * len(addresses[2:]):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    addresses[2] + path
                ).read()
        time.sleep(1)
        run.terminate()
        run.communicate()
        stats = json.loads(Path(folder, "stats.json").read_text())
    for side in ("left", "right"):
        assert (stats[side]["read"], stats[side]["rejected"]) == (blocks * (BLOCK + 1), blocks), (
            stats
        )
    evicted = stats["left"]["evicted"] + stats["right"]["evicted"]
    assert evicted + 1_000_000 == records, stats
    return stats["cpu_seconds"], resident


def main(program: str) -> None:
    print(
        "\n### A million held, over loopback\n\n| Records | Flags | ns of CPU a record | MB, the most in each tenth |"
    )
    print("|---:|---|---:|---|")
    both = "--checkpoint saved --serve :0"
    for records, flags in [
        (10**8, ""),
        (10**8, "--checkpoint saved"),
        (10**8, "--serve :0"),
        (10**9, both),
    ]:
        seconds, resident = soak(program, records, flags)
        tenths = " ".join(str(max(it)) for it in np.array_split(resident, 10) if len(it))
        print(f"| {records:,} | {flags} | {seconds / records * 1e9:.0f} | {tenths} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
