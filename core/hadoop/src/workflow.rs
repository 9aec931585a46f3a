//! Finds which run of a workflow a job belongs to, and which of its tasks launched it, from what Airflow, Oozie, Hive and Pig leave in its settings.

/// MapReduce and Tez have these keys as they stand, and Spark has them after `spark.`.
pub const AIRFLOW_DAG: &str = "airflow.ctx.dag_id";
pub const AIRFLOW_RUN: &str = "airflow.ctx.dag_run_id";
pub const AIRFLOW_TASK: &str = "airflow.ctx.task_id";
pub const OOZIE_ACTION: &str = "oozie.action.id";
pub const OOZIE_JOB: &str = "oozie.job.id";
/// Hive and Pig give this to all the jobs of one query or script.
pub const QUERY: &str = "mapreduce.workflow.id";

const LONGEST_ID_BYTES: usize = 400;

/// Returns an id such as `oozie:0000012-240301-oozie-W`, or an empty one. A workflow may hold many queries, so
/// the outermost tool's id stands.
pub fn run_of<'a>(name: &str, setting: impl Fn(&str) -> Option<&'a str>) -> String {
    let given = |key: &str| setting(key).filter(|value| !value.is_empty());
    let airflow = |dag: &str, run: &str| Some(format!("airflow:{}/{}", given(dag)?, given(run)?));
    let in_name = name.strip_prefix("oozie:").and_then(|rest| rest.rsplit_once(":ID=")).map(|(_, id)| id);
    let id = airflow(AIRFLOW_DAG, AIRFLOW_RUN)
        .or_else(|| {
            airflow("yarn.appMasterEnv.AIRFLOW_CTX_DAG_ID", "yarn.appMasterEnv.AIRFLOW_CTX_DAG_RUN_ID")
        })
        .or_else(|| Some(format!("airflow:{}", given("openlineage.rootParentRunId")?)))
        .or_else(|| Some(format!("oozie:{}", given(OOZIE_JOB).or(in_name)?)))
        .or_else(|| Some(format!("query:{}", given(QUERY)?)));
    id.filter(|id| id.len() <= LONGEST_ID_BYTES).unwrap_or_default()
}

/// Returns an id such as `airflow:sales.load`, which is the same in every run, or an empty one.
pub fn task_of<'a>(setting: impl Fn(&str) -> Option<&'a str>) -> String {
    let given = |key: &str| setting(key).filter(|value| !value.is_empty());
    let airflow = |dag: &str, task: &str| Some(airflow_task(given(dag)?, given(task)?));
    let id = airflow(AIRFLOW_DAG, AIRFLOW_TASK)
        .or_else(|| airflow("yarn.appMasterEnv.AIRFLOW_CTX_DAG_ID", "yarn.appMasterEnv.AIRFLOW_CTX_TASK_ID"))
        .or_else(|| Some(format!("airflow:{}", given("openlineage.parentJobName")?)))
        // An action's id is its run's, and then its own name.
        .or_else(|| Some(format!("oozie:{}", given(OOZIE_ACTION)?.split_once('@')?.1)));
    id.filter(|id| id.len() <= LONGEST_ID_BYTES).unwrap_or_default()
}

/// OpenLineage joins the two in the same way.
pub fn airflow_task(dag: &str, task: &str) -> String {
    format!("airflow:{dag}.{task}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_is_named_without_its_run() {
        let task = |all: &[(&str, &str)]| task_of(|key| Some(all.iter().find(|pair| pair.0 == key)?.1));
        assert_eq!(task(&[(AIRFLOW_DAG, "sales"), (AIRFLOW_TASK, "load")]), "airflow:sales.load");
        assert_eq!(task(&[("openlineage.parentJobName", "sales.load")]), "airflow:sales.load");
        assert_eq!(task(&[(OOZIE_ACTION, "0000012-240301-oozie-W@clean")]), "oozie:clean");
        assert_eq!(task(&[(AIRFLOW_DAG, "sales")]), "");
    }

    #[test]
    fn the_outermost_workflow_names_the_run() {
        let all = [(AIRFLOW_DAG, "sales"), (AIRFLOW_RUN, "daily_1"), (OOZIE_JOB, "7-W"), (QUERY, "hive_q1")];
        let run =
            |name, from: usize| run_of(name, |key| Some(all[from..].iter().find(|pair| pair.0 == key)?.1));
        assert_eq!(
            [0, 1, 3, 4].map(|from| run("", from)),
            ["airflow:sales/daily_1", "oozie:7-W", "query:hive_q1", ""]
        );
        assert_eq!(run("oozie:launcher:T=spark:W=sales:A=load:ID=9-W", 3), "oozie:9-W");
    }
}
