"""Times `yarnwise whatif` on a generated month of a 200-node cluster, and shows how its time grows with the jobs,
users and queues of an overloaded one. Run `python benches/whatif.py [month|growth]` after a release build.
"""

import csv
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

BINARY = os.environ.get("YARNWISE", str(Path(__file__).parent.parent / "target/release/yarnwise"))
START_SECONDS = 1_709_251_200
DAY_SECONDS = 86_400
NODE_MB = 65_536
CONTAINERS = 50
SIZES_MB = [4096, 8192, 12_288]
COLUMNS = "job_id stage framework name user queue submit_time tasks requested_memory_mb task_seconds peak_memory_mb"


@dataclass(frozen=True)
class Site:
    nodes: int
    jobs: int
    users: int
    queues: int
    load: float
    """The share of the cluster's memory that the requests would hold on average."""
    jobs_a_day: int = 1000


def write_jobs(path: Path, site: Site) -> None:
    """Each job recurs about once a day, and more are submitted by day than by night."""
    draw = random.Random(1)
    mean_gap = DAY_SECONDS / site.jobs_a_day
    mean_seconds = site.load * site.nodes * NODE_MB * mean_gap / (CONTAINERS * sum(SIZES_MB) / len(SIZES_MB))
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS.split())
        clock = 0.0
        for serial in range(site.jobs):
            clock += draw.expovariate((1 + 0.4 * math.sin(math.tau * clock / DAY_SECONDS)) / mean_gap)
            kind = draw.randrange(max(site.jobs_a_day, site.users))
            own = random.Random(kind)
            name = "".join(own.choices("abcdefghijklmnopqrstuvwxyz", k=8))
            size_mb = own.choice(SIZES_MB)
            tasks = own.randint(5, 2 * CONTAINERS - 5)
            seconds = mean_seconds * own.lognormvariate(-0.32, 0.8) * draw.lognormvariate(0, 0.1)
            peak_mb = size_mb * own.uniform(0.3, 0.8) * draw.uniform(0.95, 1.05)
            framework = own.choice(["spark", "hive"])
            stages = {"executor": tasks} if framework == "spark" else {"map": tasks - tasks // 5, "reduce": tasks // 5}
            job = [framework, name, f"user{kind % site.users}", f"q{kind % site.queues}", START_SECONDS + int(clock)]
            for stage, count in stages.items():
                table.writerow([f"job{serial}", stage, *job, count, size_mb, round(seconds, 1), round(peak_mb)])


def write_scheduler(path: Path, site: Site) -> None:
    names = [f"q{number}" for number in range(site.queues)]
    settings = {"root.queues": ",".join(names)}
    for name in names:
        settings[f"root.{name}.capacity"] = "1w"
        settings[f"root.{name}.user-limit-factor"] = str(site.queues / 2)
        settings[f"root.{name}.minimum-user-limit-percent"] = "25"
    entry = "<property><name>yarn.scheduler.capacity.{}</name><value>{}</value></property>\n"
    path.write_text(f"<configuration>\n{''.join(entry.format(*pair) for pair in settings.items())}</configuration>")


def measure(site: Site, *flags: str) -> tuple[float, float]:
    """Returns the seconds that `whatif` takes, and its peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        write_jobs(Path(folder, "jobs.csv"), site)
        write_scheduler(Path(folder, "capacity-scheduler.xml"), site)
        nodes = f"[[nodes]]\ncount = {site.nodes}\nvcores = 16\nmemory_mb = {NODE_MB}\nracks = {site.nodes // 20}\n"
        Path(folder, "nodes.toml").write_text(f"maximum_allocation_mb = {NODE_MB}\n{nodes}")
        cluster = ["--cluster", "nodes.toml", "--cluster", "capacity-scheduler.xml"]
        command = ["time", "--format=%M", BINARY, "whatif", "jobs.csv", *cluster, *flags]
        began = time.monotonic()
        said = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stderr
        return time.monotonic() - began, int(said.split()[-1]) * 1024 / 1e6


def month() -> None:
    site = Site(nodes=200, jobs=30_000, users=100, queues=8, load=0.6)
    seconds, megabytes = measure(site, "--add-nodes", "-40", "--price", "0.5", "--report", "report.html")
    print(f"A month of 200 nodes: {seconds:.1f} s, {megabytes:.0f} MB of memory", flush=True)


def growth() -> None:
    site = Site(nodes=40, jobs=1000, users=100, queues=10, load=2.0)
    larger = {
        "jobs": replace(site, jobs=10_000),
        "users": replace(site, users=1000),
        "queues": replace(site, queues=100),
        "jobs, users and queues": replace(site, jobs=10_000, users=1000, queues=100),
    }
    for policy in ["capacity", "fair", "learned"]:
        base, _ = measure(site, "--policy", policy)
        print(f"{policy}: {base:.2f} s for 1,000 jobs of 100 users in 10 queues, at twice what the cluster holds")
        for what, other in larger.items():
            seconds, _ = measure(other, "--policy", policy)
            print(f"  ten times the {what}: {seconds / base:.1f} times as long", flush=True)


if __name__ == "__main__":
    for case in [month, growth]:
        if sys.argv[1:] in ([], [case.__name__]):
            case()
