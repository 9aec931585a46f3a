"""A DAG whose Spark job is sized by yarnwise. Only the operator's name differs from a plain one."""

from airflow.sdk import DAG
from yarnwise_spark import AdvisedSparkSubmitOperator

with DAG("sales", schedule="@daily"):
    AdvisedSparkSubmitOperator(
        task_id="ledger",
        name="ledger",
        application="ledger.py",
        executor_memory="16g",
        num_executors=20,
    )
