"""A SparkSubmitOperator that asks a yarnwise server for each run's sizes. Put this file beside your DAGs."""

from __future__ import annotations

import getpass
import os
import re
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

import requests
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import BaseHook

if TYPE_CHECKING:
    from airflow.sdk import Context

DEFAULT_NAME = "arrow-spark"
LOOPBACK = {"localhost", "127.0.0.1", "::1"}
# Other properties may hold passwords, so only those that bear on a container's size are sent.
SENT = re.compile(
    r"spark\.(master|submit\.deployMode|yarn\.(queue|tags|isPython)|memory\..*|dynamicAllocation\..*"
    r"|(yarn\.)?(executor|driver)\.(cores|instances|pyspark\.memory|\w*[mM]emory\w*|\w+JavaOptions))"
)
# JVM options may hold passwords too, so a placeholder is sent for each that is not a size.
SIZE_OPTION = re.compile(r"(-Xm[snx]|-XX:MaxDirectMemorySize=)\d+[kmgKMG]?")
PLACEHOLDER = "-Dyarnwise.kept="
# The operator passes these attributes as flags, which outrank its `conf`.
FLAGS = {
    "spark.executor.memory": "_executor_memory",
    "spark.executor.cores": "_executor_cores",
    "spark.executor.instances": "_num_executors",
    "spark.driver.memory": "_driver_memory",
}


class AdvisedSparkSubmitOperator(SparkSubmitOperator):
    """Runs with the advised sizes. If there is no advice, for any reason, it runs with the task's own settings.

    :param yarnwise_conn_id: An HTTP connection to the server. Its password is the token, and its extra `ca` is
        the path of the authority's certificate.
    :param yarnwise_timeout: The seconds to wait for the server.
    :param features: This run's values of your own features, such as {"days": 7}. (templated)
    :param cut_executors: Also lower the number of executors, where more have bought little.
    """

    template_fields: Sequence[str] = (*SparkSubmitOperator.template_fields, "features")

    def __init__(
        self,
        *,
        yarnwise_conn_id: str = "yarnwise_default",
        yarnwise_timeout: float = 3,
        features: dict[str, Any] | None = None,
        cut_executors: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.yarnwise_conn_id = yarnwise_conn_id
        self.yarnwise_timeout = yarnwise_timeout
        self.features = features or {}
        self.cut_executors = cut_executors

    def execute(self, context: Context) -> None:
        # Under the default name, the runs of different tasks could not be told apart.
        if self.name == DEFAULT_NAME:
            self.name = f"{self.dag_id}.{self.task_id}"
        try:
            settings = self._advised_settings(is_retry=context["ti"].try_number > 1)
        except Exception as cause:  # noqa: BLE001 - Advice is never worth failing the task for.
            self.log.warning("The task keeps its own settings, since yarnwise gave no advice: %s", cause)
        else:
            # Several tasks may share one `conf`, so it is copied.
            self.conf = {**(self.conf or {}), **settings}
            for key in FLAGS.keys() & settings.keys():
                setattr(self, FLAGS[key], None)
        super().execute(context)

    def _advised_settings(self, is_retry: bool) -> dict[str, str]:
        spark = self._get_hook()._connection
        properties = self._properties(spark)
        kept = hide_options(properties)
        advice = self._post(
            {
                "name": self.name,
                "user": self._user(spark["principal"]),
                "task": f"airflow:{self.dag_id}.{self.task_id}",
                "at": datetime.now(timezone.utc).isoformat(),
                "features": self.features,
                "spark_conf": properties,
                "max_memory_mb": largest_container_mb(),
                "cut_executors": self.cut_executors,
                "retry": is_retry,
            }
        )
        if advice["withheld"]:
            self.log.info("yarnwise withholds advice: %s", advice["withheld"]["text"])
        settings = {key: with_options(value, kept) for key, value in advice["settings"].items()}
        self.log.info("yarnwise sets %s", ", ".join(settings) or "nothing")
        return settings

    def _user(self, principal: str | None) -> str:
        """Returns the user as YARN will know them."""
        of_principal = re.split("[/@]", principal or "")[0]
        environment = {**os.environ, **(self.env_vars or {})}
        return self.proxy_user or of_principal or environment.get("HADOOP_USER_NAME") or getpass.getuser()

    def _properties(self, spark: dict[str, Any]) -> dict[str, str]:
        """Returns the properties that spark-submit will use. Each source outranks those before it."""
        flags = {key: getattr(self, attribute) for key, attribute in FLAGS.items()} | {
            "spark.master": spark["master"],
            "spark.yarn.queue": spark["queue"],
            "spark.submit.deployMode": spark["deploy_mode"],
            "spark.yarn.isPython": self.application.endswith(".py"),
        }
        given = {key: value for key, value in flags.items() if value}
        properties = spark_defaults(self.properties_file) | (self.conf or {}) | given
        return {key: str(value) for key, value in properties.items() if SENT.fullmatch(key)}

    def _post(self, job: dict[str, Any]) -> Any:
        server = BaseHook.get_connection(self.yarnwise_conn_id)
        host = server.host or ""
        origin = host if "://" in host else f"{server.schema or server.conn_type}://{host}"
        url = urlsplit(f"{origin}:{server.port}" if server.port else origin)
        if server.password and url.scheme != "https" and url.hostname not in LOOPBACK:
            raise ValueError("a token is sent to another machine only over https")
        reply = requests.post(
            f"{url.geturl().rstrip('/')}/v1/advise",
            json=job,
            auth=("airflow", server.password) if server.password else None,
            verify=server.extra_dejson.get("ca", True),
            timeout=self.yarnwise_timeout,
            allow_redirects=False,
        )
        if reply.status_code != 200:
            raise ValueError(f"it answered {reply.status_code}: {reply.text.strip()[:200]}")
        return reply.json()


def hide_options(properties: dict[str, str]) -> list[str]:
    """Puts numbered placeholders in place of JVM options, and returns those options."""
    kept: list[str] = []

    def hidden(option: re.Match[str]) -> str:
        if SIZE_OPTION.fullmatch(option[0]):
            return option[0]
        kept.append(option[0])
        return f"{PLACEHOLDER}{len(kept) - 1}"

    for key in [key for key in properties if key.endswith("JavaOptions")]:
        properties[key] = re.sub(r"""(?:"[^"]*"|'[^']*'|\S)+""", hidden, properties[key])
    return kept


def with_options(value: str, kept: list[str]) -> str:
    return re.sub(re.escape(PLACEHOLDER) + r"(\d+)", lambda placeholder: kept[int(placeholder[1])], value)


def largest_container_mb() -> int | None:
    """Reads YARN's maximum, since Spark refuses to start with a larger executor."""
    folder = os.environ.get("HADOOP_CONF_DIR") or os.environ.get("YARN_CONF_DIR") or "/etc/hadoop/conf"
    path = Path(folder, "yarn-site.xml")
    if not path.exists():
        return None
    values = {own.findtext("name", "").strip(): own.findtext("value", "") for own in ElementTree.parse(path).iter()}
    maximum = values.get("yarn.scheduler.maximum-allocation-mb", "").strip()
    return int(maximum) if maximum.isdigit() else None


def spark_defaults(properties_file: str | None) -> dict[str, str]:
    """Reads the site's defaults. An unseen one, such as a large -Xms, could clash with a smaller heap."""
    home = os.environ.get("SPARK_HOME")
    folder = os.environ.get("SPARK_CONF_DIR") or (f"{home}/conf" if home else "/etc/spark/conf")
    if not (properties_file or home or Path(folder).is_dir()):
        raise ValueError("Spark's configuration was not found; set SPARK_CONF_DIR or SPARK_HOME")
    path = Path(properties_file or f"{folder}/spark-defaults.conf")
    text = path.read_text(encoding="utf-8-sig") if properties_file or path.exists() else ""
    joined = re.sub(r"\\\n\s*", "", text)
    pairs = re.findall(r"^[ \t]*(spark\.[^\s=:]+)[ \t=:]+(.*)$", joined, re.MULTILINE)
    return {key: re.sub(r"\\(.)", r"\1", value.strip()) for key, value in pairs}
