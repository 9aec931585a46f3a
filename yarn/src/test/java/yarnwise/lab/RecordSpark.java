package yarnwise.lab;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.fs.FileUtil;

/**
 * Records the sample's Spark applications: `yarn/lab RecordSpark datasets/sample/spark [NAME...]`,
 * for all or for some. It needs SPARK_HOME, and a `python3` on the PATH that suits that Spark.
 */
public final class RecordSpark {
  /** Each application runs once on each of these multiples of its usual input. */
  private static final double[] INPUT_SCALES = {1.0, 1.25, 0.875};

  /** The node holds the largest application, a driver and two executors of 4.4 GB each. */
  private static final int NODE_MB = 16_384;

  private RecordSpark() {}

  public static void main(String[] arguments) throws IOException {
    String sparkHome = System.getenv("SPARK_HOME");
    if (arguments.length == 0 || sparkHome == null) {
      System.err.println("usage: SPARK_HOME=... yarn/lab RecordSpark FOLDER [NAME...]");
      System.exit(2);
    }
    Path folder = Files.createDirectories(Paths.get(arguments[0]));
    List<String> chosen = Arrays.asList(arguments).subList(1, arguments.length);
    int status = 0;
    try (MiniCluster cluster = new MiniCluster(MiniCluster.settings(NODE_MB, 8))) {
      record(cluster, Paths.get(sparkHome), chosen, folder);
    } catch (IOException | InterruptedException | RuntimeException fault) {
      // The cluster leaves threads behind, which would keep the JVM alive after a throw.
      fault.printStackTrace();
      status = 1;
    }
    System.exit(status);
  }

  private static void record(MiniCluster cluster, Path sparkHome, List<String> chosen, Path folder)
      throws IOException, InterruptedException {
    Path home = Files.createTempDirectory("spark-client");
    SparkClient client = new SparkClient(cluster, home, sparkHome);
    Inputs inputs = new Inputs(cluster.files());
    cluster.files().mkdirs(SparkLogs.EVENTS);
    for (double scale : INPUT_SCALES) {
      for (SparkApp app : SparkApp.values()) {
        if (chosen.isEmpty() || chosen.contains(app.toString())) {
          int megabytes = (int) (scale * app.usualInputMb);
          client.submit(app, inputs.text(megabytes));
          SparkLogs.publish(cluster.files(), folder);
          System.err.println(app + ", " + megabytes + " MB");
        }
      }
    }
    FileUtil.fullyDelete(home.toFile());
  }
}
