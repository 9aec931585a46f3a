"""The binary, a real local Spark and pandas. `cargo build` first."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pandas
import pytest
from pyspark.sql import SparkSession

ROOT = Path(__file__).parent.parent
BINARY = os.environ.get("YARNWISE", str(ROOT / "target/debug/yarnwise"))
LOCAL = {"spark.master": "local[2]", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
CODECS = ["none", "lz4", "snappy", "zstd"]


@pytest.fixture(autouse=True, scope="module")
def loopback():
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"


def yarnwise(*words):
    return subprocess.run([BINARY, *words, "--format", "json"], check=True, stdout=subprocess.PIPE, text=True).stdout


def jobs(*logs):
    return json.loads(yarnwise("jobs", *logs, "--strict"))["jobs"]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """An application in each codec, the last of them rolled, beside the built-in history."""
    folder = tmp_path_factory.mktemp("logs")
    shutil.copytree(ROOT / "datasets/sample", folder / "done [1], 100%")
    for codec in CODECS:
        (folder / codec).mkdir()
        settings = {
            "enabled": True,
            "dir": (folder / codec).as_uri(),
            "compress": codec != "none",
            "compression.codec": codec.replace("none", "zstd"),
            "rolling.enabled": codec == "zstd",
        }
        settings = {f"spark.eventLog.{key}": value for key, value in settings.items()}
        with SparkSession.builder.appName(codec).config(map=LOCAL | settings).getOrCreate() as spark:
            spark.range(1000, numPartitions=20).repartition(3).count()
    return folder


def test_sparks_own_codecs_are_read_whole(logs):
    for codec in CODECS:
        (job,) = jobs(logs / codec)
        assert (job["name"], job["status"]) == (codec, "succeeded")
        assert job["cpu_seconds"] > 0


def test_cpu_time_is_the_sum_over_tasks(logs):
    events = map(json.loads, next((logs / "none").glob("local-*")).read_text().splitlines())
    nanos = sum(event["Task Metrics"]["Executor CPU Time"] for event in events if "Task Metrics" in event)
    (job,) = jobs(logs / "none")
    assert job["tasks"] * job["cpu_seconds"] == pytest.approx(nanos / 1e9)


def test_pandas_and_spark_read_a_dataset(logs, tmp_path):
    yarnwise("ingest", logs, "--out", tmp_path)
    expected = sorted((row["job_id"], row["stage"]) for row in jobs(logs))
    stages = pandas.read_parquet(tmp_path / "stages")
    assert sorted(stages[["job_id", "stage"]].itertuples(index=False, name=None)) == expected
    with SparkSession.builder.config(map=LOCAL | {"spark.eventLog.enabled": False}).getOrCreate() as spark:
        rows = spark.read.parquet(str(tmp_path / "stages")).collect()
        assert sorted((row.job_id, row.stage) for row in rows) == expected
        assert spark.read.parquet(str(tmp_path / "tasks")).count() == len(pandas.read_parquet(tmp_path / "tasks"))


def test_ingesting_through_spark_gives_a_single_machines_dataset(logs, tmp_path):
    single, spread = tmp_path / "single", tmp_path / "spread"
    yarnwise("ingest", logs, "--out", single)
    submit = ["spark-submit", *(f"--conf={key}={value}" for key, value in LOCAL.items()), ROOT / "spark/ingest.py"]
    subprocess.run(
        [*submit, logs, f"--out=file://{spread}", f"--binary={BINARY}", "--batch-mb=0.1"], check=True, cwd=tmp_path
    )
    for table in ["stages", "tasks", "executed_stages"]:
        frames = (pandas.read_parquet(dataset / table) for dataset in [spread, single])
        pandas.testing.assert_frame_equal(
            *(frame.sort_values("job_id", kind="stable", ignore_index=True) for frame in frames)
        )


def test_a_time_zone_moves_wall_clock_times_but_not_sparks_instants(tmp_path):
    frame = pandas.DataFrame({"job_id": ["a"], "submit_time": pandas.to_datetime(["2024-03-01 12:00"])})
    frame.to_parquet(tmp_path / "pandas.parquet")
    frame.to_parquet(tmp_path / "spark.parquet", use_deprecated_int96_timestamps=True)
    times = [
        jobs(tmp_path / f"{name}.parquet", "--time-zone=Asia/Tokyo")[0]["submit_time"] for name in ["pandas", "spark"]
    ]
    assert times == ["2024-03-01T03:00:00.000Z", "2024-03-01T12:00:00.000Z"]
