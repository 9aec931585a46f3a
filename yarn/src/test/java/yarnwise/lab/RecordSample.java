package yarnwise.lab;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.zip.GZIPOutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Records the built-in sample: `yarn/lab RecordSample datasets/sample [RUN...]`, for all runs or
 * for some.
 */
public final class RecordSample {
  /** Each grep is two jobs. */
  private static final int RUNS = 90;

  private static final int AT_ONCE = 2;

  /** Any of them runs any program, at any of these sizes. */
  private static final String[] USERS = {"analytics", "etl", "research"};

  private static final int[] REQUESTS_MB = {1024, 1536, 2048};

  /** Every so many runs, a large matrix is given a heap that its container cannot hold. */
  private static final int RUNS_FOR_A_KILL = 28;

  private static final String KEPT_SETTINGS =
      "^(mapreduce\\.(map|reduce)\\.(memory\\.mb|java\\.opts|cpu\\.vcores)"
          + "|mapreduce\\.task\\.io\\.sort\\.mb|yarn\\.app\\.mapreduce\\.am\\.resource\\.mb)$";

  private RecordSample() {}

  public static void main(String[] arguments) throws Exception {
    List<String> chosen = Arrays.asList(arguments).subList(1, arguments.length);
    Configuration settings = MiniCluster.settings(12_288, 8);
    settings.set("mapreduce.jobhistory.jhist.format", "json");
    Path raw = Files.createTempDirectory("history");
    try (MiniCluster cluster = new MiniCluster(settings)) {
      int jobs = 0;
      for (Future<Integer> run :
          Executors.newFixedThreadPool(AT_ONCE).invokeAll(plan(cluster, chosen))) {
        jobs += run.get();
      }
      cluster.awaitHistory(jobs, raw);
    }
    publish(raw, Files.createDirectories(Paths.get(arguments[0])));
    System.exit(0);
  }

  /** Each run returns its number of jobs. */
  private static List<Callable<Integer>> plan(MiniCluster cluster, List<String> chosen)
      throws IOException {
    Random random = new Random(1);
    Inputs inputs = new Inputs(cluster.files());
    List<Callable<Integer>> runs = new ArrayList<>();
    for (int serial = 1; serial <= RUNS; serial++) {
      boolean isDoomed = serial % RUNS_FOR_A_KILL == 0;
      Program program = isDoomed ? Program.MATRIX : Program.values()[random.nextInt(5)];
      int scale = isDoomed ? Program.SCALES : 1 + random.nextInt(Program.SCALES);
      Configuration conf = cluster.configuration();
      int requestMb = REQUESTS_MB[random.nextInt(REQUESTS_MB.length)];
      conf.setInt("mapreduce.map.memory.mb", isDoomed ? 256 : requestMb);
      conf.setInt("mapreduce.reduce.memory.mb", requestMb);
      if (isDoomed) {
        conf.set("mapreduce.map.java.opts", "-Xmx1024m");
        conf.setInt("mapreduce.map.maxattempts", 2);
      }
      UserGroupInformation user =
          UserGroupInformation.createRemoteUser(USERS[random.nextInt(USERS.length)]);
      if (!chosen.isEmpty() && !chosen.contains(Integer.toString(serial))) {
        continue;
      }
      Program.Run run = program.prepare(inputs, scale);
      String label = serial + " of " + RUNS + ", " + program;
      runs.add(
          () -> {
            boolean hasSucceeded =
                user.doAs((PrivilegedExceptionAction<Boolean>) () -> run.on(conf));
            System.err.println(label + (hasSucceeded ? "" : ": failed"));
            return program == Program.GREP ? 2 : 1;
          });
    }
    return runs;
  }

  private static void publish(Path raw, Path sample) throws IOException {
    try (DirectoryStream<Path> files = Files.newDirectoryStream(raw, "job_*")) {
      for (Path file : files) {
        String name = file.getFileName().toString().replaceFirst("-.*\\.jhist", ".jhist");
        try (OutputStream out =
            new GZIPOutputStream(Files.newOutputStream(sample.resolve(name + ".gz")))) {
          if (name.endsWith(".jhist")) {
            String history = new String(Files.readAllBytes(file), StandardCharsets.UTF_8);
            out.write(scrub(history).getBytes(StandardCharsets.UTF_8));
          } else {
            sizesIn(file).writeXml(out);
          }
        }
      }
    }
  }

  /** Takes out host names, addresses, and the command lines that come with a kill. */
  private static String scrub(String history) {
    return history
        .replaceAll("Dump of the process-tree(?:[^\"\\\\]++|\\\\.)*+", "")
        .replaceAll("hdfs://[^\"\\s]*", "")
        .replaceAll("localhost|127\\.0\\.0\\.1", "node");
  }

  private static Configuration sizesIn(Path file) {
    Configuration all = new Configuration(false);
    all.addResource(new org.apache.hadoop.fs.Path(file.toUri()));
    Configuration kept = new Configuration(false);
    all.getValByRegex(KEPT_SETTINGS).forEach(kept::set);
    return kept;
  }
}
