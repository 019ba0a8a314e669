import os
import sys

import numpy as np
import pyarrow as pa
import pytest


def clustered(seed, count):
    """Stars in clumps on both poles, across the seam and elsewhere, over 1000 seconds."""
    rng = np.random.default_rng(seed)
    centres = np.array([[0, 0, 1], [0, 0, -1], [1, 0, 0], [0.3, 0.8, 0.5]])
    x, y, z = (centres[rng.integers(4, size=count)] + rng.normal(0, 0.004, (count, 3))).T
    return pa.table(
        {
            "id": np.arange(count) + 10**6 * seed,
            "ra": np.degrees(np.arctan2(y, x)) % 360,
            "dec": np.degrees(np.arctan2(z, np.hypot(x, y))),
            "time": pa.array(
                np.sort(rng.integers(0, 1000, count)) * 10**6, pa.timestamp("us", "UTC")
            ),
            "error": rng.exponential(15, count),
        }
    )


@pytest.fixture(scope="session")
def stars():
    return clustered(1, 3000), clustered(2, 2500)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Two executor processes, on loopback."""
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    folder = tmp_path_factory.mktemp("spark")
    os.environ.update(SPARK_WORKER_DIR=str(folder), SPARK_LOCAL_DIRS=str(folder))
    settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "2"}
    session = (
        SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    )
    yield session
    session.stop()
