"""Measures the speed and memory of `ingest` on one core: `python benches/reading.py [MB]`.

The Spark, Tez and MapReduce logs are real ones, with stages, DAGs or tasks repeated up to that size. The other
logs are made up.
"""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parent.parent
BINARY = os.environ.get("YARNWISE", str(ROOT / "target/release/yarnwise"))
RECORD_SPARK = """
from pyspark.sql import SparkSession
with SparkSession.builder.getOrCreate() as spark:
    spark.range(100_000, numPartitions=50).selectExpr("id % 99 as key").groupBy("key").count().collect()
"""

# A template is a log's beginning, a function that makes each numbered repeat, and the log's end.
Template = tuple[str, Callable[[int], str], str]


def spark_log(scratch: Path) -> Template:
    (scratch / "record.py").write_text(RECORD_SPARK)
    logging = ["enabled=true", f"dir={scratch}", "compress=false", "rolling.enabled=false"]
    settings = ["ui.enabled=false", "driver.bindAddress=127.0.0.1", *(f"eventLog.{setting}" for setting in logging)]
    submit = ["spark-submit", *(f"--conf=spark.{setting}" for setting in settings), str(scratch / "record.py")]
    subprocess.run(submit, check=True, capture_output=True, cwd=scratch)
    lines = next(scratch.glob("local-*")).read_text().splitlines(keepends=True)
    stages = "".join(line for line in lines if re.match('{"Event":"SparkListener(Task|Stage)', line))

    def later_stages(number: int) -> str:
        renumbered = re.sub(r'(?<="Stage ID":)\d+', lambda old: str(int(old[0]) + 10 * (number + 1)), stages)
        return re.sub(r'(?<= Time":)\d{13}', lambda old: str(int(old[0]) + 10_000 * (number + 1)), renumbered)

    return "".join(lines[:-1]), later_stages, re.sub(r"\d{13}", lambda old: str(int(old[0]) + 10**9), lines[-1])


def tez_session(_: Path) -> Template:
    text = gzip.decompress(min((ROOT / "datasets/sample/tez").glob("history.txt.*")).read_bytes()).decode()
    lines = text.splitlines(keepends=True)
    start, end = (
        next(at for at, line in enumerate(lines) if f'"DAG_{kind}"' in line) for kind in ["SUBMITTED", "FINISHED"]
    )
    dag = "".join(lines[start : end + 1])
    serial = re.findall(r'"dag_(\d+_\d+)_1"', dag)[0]
    return "".join(lines[:start]), lambda number: dag.replace(f"{serial}_1", f"{serial}_{number + 1}"), ""


def sample_history() -> str:
    return gzip.decompress(min((ROOT / "datasets/sample").glob("*.jhist.gz")).read_bytes()).decode()


def history_file(_: Path) -> Template:
    lines = [line + "\n" for line in sample_history().splitlines() if line.strip()]
    first_map = "".join(line for line in lines if "_m_000000" in line)
    return "".join(lines[:-1]), lambda number: first_map.replace("_m_000000", f"_m_{number + 100:06}"), lines[-1]


def rumen_trace(_: Path) -> Template:
    counts = dict.fromkeys(["hdfsBytesRead", "hdfsBytesWritten", "mapInputRecords", "spilledRecords"], 123_456)
    splits = {name: list(range(10_000, 10_012)) for name in ["clockSplits", "cpuUsages", "vmemKbytes", "physMemKbytes"]}
    attempt = {"result": "SUCCESS", "hostName": "/rack/host", "startTime": 2000, "finishTime": 7000} | counts | splits
    maps = [{"taskType": "MAP", "attempts": [attempt]}] * 200
    job = json.dumps({"jobID": "job_1_NUMBER", "submitTime": 1000, "mapTasks": maps, "outcome": "SUCCESS"}, indent=2)
    return "", lambda number: job.replace("NUMBER", str(number)), ""


def manager_log(_: Path) -> Template:
    start = "2024-03-01 12:00:00,000 INFO org.apache.hadoop.yarn.server.resourcemanager."
    others = (
        f"{start}rmcontainer.RMContainerImpl: container_1_1_01_000002 Container Transitioned from NEW to ALLOCATED\n"
    )
    summary = "RMAppManager$ApplicationSummary: appId=application_1_{},state=FINISHED,startTime=1,finishTime=9,finalStatus=SUCCEEDED\n"
    return "", lambda number: others * 100 + start + summary.format(number), ""


def measure(title: str, logs: Path, size: int) -> None:
    """Prints the speed of the fastest of three runs, and the highest peak memory of any."""
    runs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as out:
            # GNU time measures the memory, since a direct child would count Python's memory as its own.
            command = ["time", "--format=%M", "taskset", "1", BINARY, "ingest", str(logs), "--strict", "--out", out]
            began = time.monotonic()
            said = subprocess.run(command, check=True, capture_output=True, text=True).stderr
            runs.append((time.monotonic() - began, int(said.split()[-1]) * 1024))
    seconds = min(elapsed for elapsed, _ in runs)
    peak = max(memory for _, memory in runs)
    print(
        f"{title:<32}{size / 1e6:>7.0f} MB{size / 1e6 / seconds:>7.0f} MB/s{peak / 1e6:>6.0f} MB of memory", flush=True
    )


def main(size: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for make in [spark_log, tez_session, history_file, rumen_trace, manager_log]:
            head, part, tail = make(scratch)
            with open(scratch / "log", "w") as log:
                log.write(head)
                log.writelines(map(part, range(int(size / len(part(0))) + 1)))
                log.write(tail)
            measure(make.__name__.replace("_", " "), scratch / "log", (scratch / "log").stat().st_size)
        history = sample_history()
        many = scratch / "many"
        written = 0
        serial = re.findall(r"job_(\d+_\d+)", history)[0]
        for count in [int(size / 1e6) * factor for factor in (1, 10, 40)]:
            for number in range(written, count):
                (many / f"{number // 1000}").mkdir(parents=True, exist_ok=True)
                (many / f"{number // 1000}/job_1_{number}.jhist").write_text(history.replace(serial, f"1_{number}"))
            written = count
            measure(f"{count} history files", many, sum(file.stat().st_size for file in many.glob("*/*")))


if __name__ == "__main__":
    main(float(sys.argv[1]) * 1e6 if len(sys.argv) > 1 else 1e9)
