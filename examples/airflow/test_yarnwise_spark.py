"""Runs DAGs in real Airflow against a real server. A script that records its arguments stands in for spark-submit."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
YARNWISE = Path(os.environ.get("YARNWISE", HERE / "../../target/debug/yarnwise")).resolve()
TOKEN = "0123456789abcdef"
SERVER = """
state = "state"
listen = "127.0.0.1:0"
[live]
queues = ["default"]
[[clients]]
name = "airflow"
token_file = "token"
rights = ["advise", "observe"]
"""
DEFAULTS = """
spark.executor.memoryOverhead    2g
spark.executor.extraJavaOptions  -Xms16g -Dpassword="open sesame"
"""
SPARK_SUBMIT = """
import json, pathlib, sys
log = pathlib.Path(__file__).with_name(sys.argv[-1] + ".runs")
is_first = not log.exists()
with log.open("a") as out:
    print(json.dumps(sys.argv[1:-1]), file=out)
sys.exit(1 if is_first and sys.argv[-1] == "flaky.py" else 0)
"""
CASES = """
from datetime import timedelta
from airflow.sdk import DAG
from yarnwise_spark import AdvisedSparkSubmitOperator

def task(task_id, **own):
    usual = {"name": "ledger", "executor_memory": "16g", "num_executors": 20, "conf": {"spark.yarn.tags": "finance"}}
    AdvisedSparkSubmitOperator(task_id=task_id, application=task_id + ".py", **(usual | own))

with DAG("cases"):
    task("away", yarnwise_conn_id="away")
    task("silent", yarnwise_conn_id="silent", yarnwise_timeout=0.2)
    task("stranger", yarnwise_conn_id="stranger")
    task("unconfigured", yarnwise_conn_id="none")
    task("shadow", yarn_queue="other")
    task("unnamed", name="arrow-spark")
    task("flaky", retries=1, retry_delay=timedelta(0))
"""


def history():
    header = (
        "job_id,name,user,framework,stage,submit_time,tasks,task_seconds,requested_memory_mb,heap_mb,overhead_mb,"
        "requested_vcores,runs_python,peak_memory_mb,peak_heap_mb,peak_overhead_mb\n"
    )
    row = "{0},ledger,etl,spark,executor,2024-03-{0:02}T02:00:00Z,20,600,18432,16384,2048,1,true,3400,2000,1400\n"
    return header + "".join(row.format(day) for day in range(1, 11))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Maps each task to the arguments of each of its attempts."""
    folder = tmp_path_factory.mktemp("airflow")
    shutil.copytree(HERE, folder / "dags", ignore=shutil.ignore_patterns("test_*", "__pycache__"))
    files = {
        "dags/cases.py": CASES,
        "server.toml": SERVER,
        "token": TOKEN,
        "jobs.csv": history(),
        "spark-defaults.conf": DEFAULTS,
        "spark-submit": f"#!{sys.executable}\n{SPARK_SUBMIT}",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    (folder / "spark-submit").chmod(0o755)
    serve = [YARNWISE, "serve", "--config", "server.toml"]
    with (
        subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE, text=True) as server,
        socket.socket() as closed,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        try:
            url = server.stdout.readline().split()[-1]
            observe = [YARNWISE, "observe", "jobs.csv", "--server", url, "--token-file", "token"]
            subprocess.run(observe, cwd=folder, check=True)
            closed.bind(("127.0.0.1", 0))
            run_dags(folder, url, closed.getsockname()[1], silent.getsockname()[1])
        finally:
            server.terminate()
    return {
        log.name.split(".")[0]: [json.loads(line) for line in log.read_text().splitlines()]
        for log in folder.glob("*.runs")
    }


def run_dags(folder, url, closed_port, silent_port):
    environment = {
        "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(folder),
        "HADOOP_USER_NAME": "etl",
        "SPARK_CONF_DIR": str(folder),
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_YARNWISE_DEFAULT": json.dumps({"conn_type": "http", "host": url, "password": TOKEN}),
        "AIRFLOW_CONN_STRANGER": json.dumps({"conn_type": "http", "host": url, "password": TOKEN[::-1]}),
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": "yarn"}),
        "AIRFLOW_CONN_AWAY": f"http://127.0.0.1:{closed_port}",
        "AIRFLOW_CONN_SILENT": f"http://127.0.0.1:{silent_port}",
    }
    for command in ["db migrate", "dags test sales", "dags test cases"]:
        airflow = [sys.executable, "-m", "airflow", *command.split()]
        subprocess.run(airflow, cwd=folder, env=environment, check=True, timeout=600)


def settings(arguments):
    pairs = zip(arguments[::2], arguments[1::2])
    return dict(value.split("=", 1) if flag == "--conf" else (flag, value) for flag, value in pairs)


def test_the_example_runs_one_step_below_its_own_size(runs):
    given = settings(runs["ledger"][0])
    assert "--executor-memory" not in given and given["--num-executors"] == "20"
    heap_mb = int(given["spark.executor.memory"].removesuffix("m"))
    assert 16384 * 0.75 <= heap_mb < 16384
    assert given["spark.executor.extraJavaOptions"] == f'-Xms{heap_mb}m -Dpassword="open sesame"'
    assert "yarnwise.sized.executor=14336:18432:16384:1" in given["spark.yarn.tags"].split(",")


@pytest.mark.parametrize("task", ["away", "silent", "stranger", "unconfigured"])
def test_without_a_server_the_task_keeps_its_own_settings(runs, task):
    sizes = {"--executor-memory": "16g", "--num-executors": "20"}
    own = {"--master": "yarn", "--name": "ledger", "spark.yarn.tags": "finance"} | sizes
    assert [settings(attempt) for attempt in runs[task]] == [own]


def test_advice_that_is_not_live_is_only_tagged(runs):
    given = settings(runs["shadow"][0])
    assert given["--executor-memory"] == "16g" and "spark.executor.memory" not in given
    assert given["spark.yarn.tags"].startswith("finance,yarnwise.name=ledger,yarnwise.advised.executor=")


def test_a_task_without_a_name_is_named_after_itself(runs):
    assert settings(runs["unnamed"][0])["--name"] == "cases.unnamed"


def test_a_retry_is_not_cut(runs):
    assert [settings(attempt).get("--executor-memory") for attempt in runs["flaky"]] == [None, "16g"]


def test_no_password_is_sent_and_yarns_maximum_is(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    import yarnwise_spark

    properties = {"spark.executor.extraJavaOptions": '-Xms1g -Dpassword="open sesame"'}
    yarnwise_spark.hide_options(properties)
    assert properties == {"spark.executor.extraJavaOptions": "-Xms1g -Dyarnwise.kept=0"}
    assert not yarnwise_spark.SENT.fullmatch("spark.hadoop.fs.s3a.secret.key")
    maximum = "<name>yarn.scheduler.maximum-allocation-mb</name><value> 12288 </value>"
    (tmp_path / "yarn-site.xml").write_text(f"<configuration><property>{maximum}</property></configuration>")
    assert yarnwise_spark.largest_container_mb() == 12288
