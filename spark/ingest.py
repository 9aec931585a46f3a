"""Spread `yarnwise ingest` over a Spark cluster, for logs on HDFS, S3 or any other Hadoop file system.

    spark-submit spark/ingest.py hdfs:///mr-history/done s3a://logs/spark --out dataset

Each task runs the binary on a batch of files, and the driver merges what they make.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pyspark import SparkContext, SparkFiles, StorageLevel

# They go on one command line.
MOST_FILES = 2000
# A dataset's files by name, and what the binary had to say.
Part = tuple[dict[str, bytes], str]


def hadoop_path(spark: Any, url: str) -> tuple[Any, Any]:
    path = spark._jvm.org.apache.hadoop.fs.Path(url)
    files = path.getFileSystem(spark._jsc.hadoopConfiguration())
    return files, files.makeQualified(path)


def list_files(spark: SparkContext, url: str) -> list[tuple[str, int]]:
    """In the order in which the binary would meet them."""
    files, root = hadoop_path(spark, url)
    if not files.exists(root):
        sys.exit(f"error: {url} does not exist")
    found, listing, start = [], files.listFiles(root, True), len(root.toString())
    while listing.hasNext():
        status = listing.next()
        name, size = status.getPath().toString(), status.getLen()
        if size == 0 or re.search(r"/[._]|/dag_meta/", name[start:]):
            continue
        # The first may be renamed at any moment, and Spark cannot hold the second.
        if name.endswith(".inprogress") or size >= 2**31 - 16:
            print(f"warning: skipped {name}: it is in progress, or over 2 GiB", file=sys.stderr)
        else:
            found.append((name, size))
    return sorted(found, key=lambda file: file[0].split("/"))


def log_of(url: str) -> tuple[str, str]:
    """Returns a key that is the same for files which are read together, such as a log's parts and its configuration."""
    if tez := re.fullmatch(r"(.*)/(?:dag|app)_data/[^/]+/[a-z]+_(\d+_\d+)_[^/]+", url):
        return tez[1], tez[2]
    folder, _, name = url.rpartition("/")
    if re.match(r"TEZ_|(application|dag|dag-extra-info|\w+_part_\d+)\.json", name):
        return folder, "TEZ"
    owner = re.match(r"(job|dag)_\d+_\d+|events_(?=\d+_)|eventlog|history\.txt\.appattempt_\d+_\d+", name)
    return folder, owner[0] if owner else name


def batches(files: Iterable[tuple[str, int]], batch_bytes: float) -> Iterator[list[str]]:
    logs: dict[tuple[str, str], list[tuple[str, int]]] = {}
    for url, size in files:
        logs.setdefault(log_of(url), []).append((url, size))
    batch: list[str] = []
    held = 0
    for log in logs.values():
        batch += [url for url, _ in log]
        held += sum(size for _, size in log)
        if held >= batch_bytes or len(batch) >= MOST_FILES:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def as_pattern(url: str) -> str:
    """Spark takes a list of globs, with commas between them."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", url).replace(",", "?")


def ingest_batch(files: Iterable[tuple[str, bytes]], urls: list[str], binary: str, flags: list[str]) -> list[Part]:
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        copies = {url: Path(re.sub(r":/+", "/", url, count=1)) for url in urls}
        for url, content in files:
            if url in copies:
                Path(scratch, copies[url]).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, copies[url]).write_bytes(content)
        program = shutil.copy(SparkFiles.get(binary), Path(scratch, "_yarnwise").resolve())
        os.chmod(program, 0o700)
        # A Tez session's configuration is found through its DAGs.
        logs = [str(copy) for copy in copies.values() if copy.parent.parent.name != "app_data"]
        if not logs:
            return []
        run = subprocess.run(
            [program, "ingest", *logs, "--out", "_part", *flags],
            cwd=scratch,
            capture_output=True,
            text=True,
            check=False,
        )
        if run.returncode != 0 and "error: no job could be read" not in run.stderr:
            raise RuntimeError(run.stderr or f"yarnwise ended with status {run.returncode}")
        part = Path(scratch, "_part")
        made = {str(file.relative_to(part)): file.read_bytes() for file in part.rglob("*") if file.is_file()}
        return [(made, re.sub(r"(?m)^error: .*\n", "", run.stderr))]


def ingest(spark: SparkContext, logs: list[str], out: str, binary: str, flags: list[str], batch_mb: float) -> int:
    is_remote = re.match(r"\w+:/", out) is not None
    target, path = hadoop_path(spark, out)
    if is_remote and target.exists(path):
        sys.exit(f"error: {out} exists, and only a local dataset can be added to")
    program = Path(binary).resolve()
    spark.addFile(program.as_uri())

    def task(urls: list[str]) -> Any:
        files = spark.binaryFiles(",".join(map(as_pattern, urls)), 1).coalesce(1)
        return files.mapPartitions(lambda batch: ingest_batch(batch, urls, program.name, flags))

    files = [file for url in logs for file in list_files(spark, url)]
    tasks = [task(urls) for urls in batches(files, batch_mb * 2**20)]
    if not tasks:
        sys.exit("error: there are no files to read")
    parts = spark.union(tasks).persist(StorageLevel.DISK_ONLY)
    parts.count()

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "parts").mkdir()
        for number, (made, said) in enumerate(parts.toLocalIterator()):
            print(said, end="", file=sys.stderr)
            for name, content in made.items():
                file = Path(scratch, "parts", f"{number:09}", name)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
        merged = f"{scratch}/dataset" if is_remote else out
        status = subprocess.run([binary, "ingest", f"{scratch}/parts", "--strict", "--out", merged], check=False)
        if is_remote and status.returncode == 0:
            target.copyFromLocalFile(hadoop_path(spark, Path(merged).as_uri())[1], path)
        return status.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("logs", nargs="+", metavar="URL", help="files, or folders of them")
    parser.add_argument("--out", required=True, help="a dataset on the driver's disk, or a URL that does not exist yet")
    parser.add_argument("--binary", default="yarnwise", help="built for the executors' system (default: on the PATH)")
    parser.add_argument("--flags", default="", help="for `yarnwise ingest`, as in --flags='--since 2024-03-01'")
    parser.add_argument("--batch-mb", type=float, default=512, help="files for each task (default: 512)")
    given = parser.parse_args()
    binary = shutil.which(given.binary) or parser.error(f"cannot find the program {given.binary}; give --binary")
    with SparkContext(appName="yarnwise ingest") as spark:
        return ingest(spark, given.logs, given.out, binary, shlex.split(given.flags), given.batch_mb)


if __name__ == "__main__":
    sys.exit(main())
