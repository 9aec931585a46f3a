package yarnwise.lab;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** The sample's recurring Spark applications. Their scripts are in resources/spark-sample. */
enum SparkApp {
  /** It is healthy, but its driver and executors have far more memory than they use. */
  TOP_WORDS(
      "analytics",
      "top-words.sql",
      96,
      "spark.submit.deployMode=cluster",
      "spark.driver.memory=4g",
      "spark.executor.instances=2",
      "spark.executor.memory=4g",
      "spark.executor.heartbeatInterval=3s"),

  /** One partition holds most of the rows. */
  SESSIONIZE(
      "etl",
      "sessionize.sql",
      56,
      "spark.executor.instances=2",
      "spark.executor.memory=1g",
      "spark.sql.adaptive.coalescePartitions.enabled=false"),

  /** It holds four executors, and never has work for more than two. */
  LEDGER_AUDIT(
      "etl",
      "ledger-audit.sql",
      32,
      "spark.executor.instances=4",
      "spark.executor.memory=1g",
      "spark.sql.files.maxPartitionBytes=128m",
      "spark.sql.files.minPartitionNum=1",
      "spark.sql.shuffle.partitions=2"),

  /** It is PySpark, and its executors come and go. */
  VOCABULARY(
      "research",
      "vocabulary.py",
      48,
      "spark.executor.memory=2g",
      "spark.dynamicAllocation.enabled=true",
      "spark.dynamicAllocation.initialExecutors=1",
      "spark.dynamicAllocation.minExecutors=1",
      "spark.dynamicAllocation.maxExecutors=3",
      "spark.dynamicAllocation.executorIdleTimeout=5s",
      "spark.dynamicAllocation.shuffleTracking.enabled=true",
      "spark.dynamicAllocation.shuffleTracking.timeout=5s");

  final String user;
  final String script;
  final int usualInputMb;
  private final String[] settings;

  SparkApp(String user, String script, int usualInputMb, String... settings) {
    this.user = user;
    this.script = script;
    this.usualInputMb = usualInputMb;
    this.settings = settings;
  }

  /** Returns the arguments of `spark-submit` for a run on this input. */
  List<String> arguments(String input) {
    List<String> words = new ArrayList<>(Arrays.asList("--name", toString()));
    for (String setting : settings) {
      words.addAll(Arrays.asList("--conf", setting));
    }
    if (script.endsWith(".sql")) {
      words.addAll(Arrays.asList("--class", "RunSql", SparkClient.JAR));
    }
    words.addAll(Arrays.asList(script, input));
    return words;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
