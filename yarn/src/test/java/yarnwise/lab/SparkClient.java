package yarnwise.lab;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;

/** A user's folder with Spark's client set up, in which a {@link SparkApp} runs. */
final class SparkClient {
  static final String JAR = "run-sql.jar";
  private static final int TIMEOUT_MINUTES = 5;

  private final Path home;
  private final Path sparkHome;

  SparkClient(MiniCluster cluster, Path home, Path sparkHome)
      throws IOException, InterruptedException {
    this.home = home;
    this.sparkHome = sparkHome;
    cluster.installClient(home);
    Files.write(
        install("spark-defaults.conf"),
        Arrays.asList(
            "spark.yarn.jars local:" + sparkHome + "/jars/*",
            "spark.eventLog.dir hdfs://" + SparkLogs.EVENTS,
            "spark.driver.extraJavaOptions " + MiniCluster.JVM_OPTIONS,
            "spark.yarn.am.extraJavaOptions " + MiniCluster.JVM_OPTIONS),
        StandardOpenOption.APPEND);
    buildJar();
  }

  /** Runs the application, and throws if it fails. */
  void submit(SparkApp app, String input) throws IOException, InterruptedException {
    ProcessBuilder submit = new ProcessBuilder(sparkHome.resolve("bin/spark-submit").toString());
    submit.command().addAll(app.arguments(input));
    submit.environment().put("HADOOP_CONF_DIR", home.resolve("conf").toString());
    submit.environment().put("HADOOP_USER_NAME", app.user);
    submit.environment().put("SPARK_CONF_DIR", home.toString());
    submit.environment().put("SPARK_HOME", sparkHome.toString());
    run(submit);
  }

  /** Spark is not on Maven's class path, so RunSql is compiled here against Spark's own jars. */
  private void buildJar() throws IOException, InterruptedException {
    Path tools = Paths.get(System.getProperty("java.home"), "bin");
    String source = install("RunSql.java").toString();
    run(new ProcessBuilder(tools + "/javac", "-proc:none", "-cp", sparkHome + "/jars/*", source));
    ProcessBuilder jar = new ProcessBuilder(tools + "/jar", "cf", JAR, "RunSql.class");
    for (SparkApp app : SparkApp.values()) {
      install(app.script);
      jar.command().add(app.script);
    }
    run(jar);
  }

  private Path install(String name) throws IOException {
    try (InputStream resource = SparkClient.class.getResourceAsStream("/spark-sample/" + name)) {
      Files.copy(resource, home.resolve(name));
    }
    return home.resolve(name);
  }

  private void run(ProcessBuilder command) throws IOException, InterruptedException {
    Path log = home.resolve("client.log");
    Process process =
        command
            .directory(home.toFile())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
    if (!process.waitFor(TIMEOUT_MINUTES, TimeUnit.MINUTES)) {
      process.destroy();
      throw new IOException("a job ran for over " + TIMEOUT_MINUTES + " minutes; see " + log);
    }
    if (process.exitValue() != 0) {
      throw new IOException(command.command().get(0) + " failed; see " + log);
    }
  }
}
