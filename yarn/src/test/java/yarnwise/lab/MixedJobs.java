package yarnwise.lab;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler;

/** Real jobs on the mini cluster under FIFO, Capacity and yarnwise: `yarn/lab MixedJobs`. */
public final class MixedJobs {
  private static final Program[] PROGRAMS = {Program.WORD_COUNT, Program.SORT, Program.MATRIX};

  /** Each program runs once at each, the largest first. */
  private static final int[] SCALES = {4, 2, 1};

  /** Rounds of history, since a size falls by only a quarter with each. */
  private static final int[] EARLIER_SCALES = {4, 1, 2, 4};

  private static final int NODE_MB = 8192;
  private static final int REQUEST_MB = 1536;
  private static final long GAP_MS = 8000;

  private final MiniCluster cluster;
  private final Yarnwise server;
  private final Path folder = Files.createTempDirectory("mix");
  private final Path hadoop;
  private int submitted;

  private MixedJobs(MiniCluster cluster, Yarnwise server) throws Exception {
    this.cluster = cluster;
    this.server = server;
    hadoop = cluster.installClient(folder);
    new JarOutputStream(Files.newOutputStream(folder.resolve("empty.jar")), new Manifest()).close();
    Inputs inputs = new Inputs(cluster.files());
    for (Program program : PROGRAMS) {
      for (int scale : SCALES) {
        program.prepare(inputs, scale);
      }
    }
  }

  public static void main(String[] policies) throws Exception {
    System.out.println(
        "Policy    Mean completion (s)  Makespan (s)  CPU use  Memory use  Memory held  Kills");
    for (String policy :
        policies.length > 0 ? policies : new String[] {"fifo", "capacity", "yarnwise"}) {
      Configuration conf = MiniCluster.settings(NODE_MB, 8);
      conf.setInt("mapreduce.map.memory.mb", REQUEST_MB);
      conf.setInt("mapreduce.reduce.memory.mb", REQUEST_MB);
      try (Yarnwise server =
          new Yarnwise(Files.createTempDirectory("yarnwise"), "live.queues = ['root']")) {
        if (policy.equals("fifo")) {
          conf.set("yarn.resourcemanager.scheduler.class", FifoScheduler.class.getName());
        } else if (policy.equals("yarnwise")) {
          MockCluster.withPlugIn(conf, server.url());
        }
        try (MiniCluster cluster = new MiniCluster(conf)) {
          new MixedJobs(cluster, policy.equals("yarnwise") ? server : null).measure(policy);
        }
      }
    }
    System.exit(0);
  }

  private void measure(String policy) throws Exception {
    for (int scale : server == null ? new int[0] : EARLIER_SCALES) {
      run(new int[] {scale}, 0);
      server.ask("observe", cluster.awaitHistory(submitted, folder.resolve("history")));
    }
    long since = System.currentTimeMillis();
    run(SCALES, GAP_MS);
    report(
        policy,
        since,
        Yarnwise.json("jobs", cluster.awaitHistory(submitted, folder.resolve("history"))));
  }

  private void run(int[] scales, long gapMs) throws Exception {
    List<Process> clients = new ArrayList<>();
    for (int scale : scales) {
      for (Program program : PROGRAMS) {
        ProcessBuilder client =
            Yarnwise.command(
                "submit", "--name", program, "--user", System.getProperty("user.name"));
        if (server == null) {
          client.command().clear();
        } else {
          client.command().add("--server=" + server.url());
          client.command().add("--");
        }
        for (Object word :
            new Object[] {
              hadoop, "jar", folder.resolve("empty.jar"), Program.class.getName(), program, scale
            }) {
          client.command().add(word.toString());
        }
        client.environment().put("HADOOP_CONF_DIR", folder.resolve("conf").toString());
        File log = folder.resolve("client-" + ++submitted + ".log").toFile();
        clients.add(
            client
                .redirectError(log)
                .redirectOutput(ProcessBuilder.Redirect.appendTo(log))
                .start());
        Thread.sleep(gapMs);
      }
    }
    for (Process client : clients) {
      if (client.waitFor() != 0) {
        System.out.println("A job failed; its log is in " + folder);
      }
    }
  }

  private void report(String policy, long since, JsonNode table) {
    Map<String, Double> completions = new HashMap<>();
    double first = Double.MAX_VALUE;
    double last = 0;
    double cpuSeconds = 0;
    double usedMbSeconds = 0;
    int kills = 0;
    for (JsonNode row : table.get("jobs")) {
      double start = Instant.parse(row.get("submit_time").asText()).toEpochMilli() / 1e3;
      double end = Instant.parse(row.get("finish_time").asText()).toEpochMilli() / 1e3;
      if (start * 1e3 >= since) {
        completions.put(row.get("job_id").asText(), end - start);
        first = Math.min(first, start);
        last = Math.max(last, end);
        double tasks = row.get("tasks").asDouble();
        cpuSeconds += tasks * row.get("cpu_seconds").asDouble();
        usedMbSeconds +=
            tasks * row.get("task_seconds").asDouble() * row.get("peak_memory_mb").asDouble();
        kills += row.get("killed_at_mb").isNull() ? 0 : 1;
      }
    }
    double heldMbSeconds = 0;
    for (RMApp app : cluster.resourceManager().getRMContext().getRMApps().values()) {
      heldMbSeconds += app.getSubmitTime() >= since ? app.getRMAppMetrics().getMemorySeconds() : 0;
    }
    double makespan = last - first;
    System.out.printf(
        "%-9s %19.1f %13.1f %7.1f%% %10.1f%% %11.1f%% %6d%n",
        policy,
        completions.values().stream().mapToDouble(seconds -> seconds).average().orElse(Double.NaN),
        makespan,
        100 * cpuSeconds / (makespan * Runtime.getRuntime().availableProcessors()),
        100 * usedMbSeconds / (makespan * NODE_MB),
        100 * heldMbSeconds / (makespan * NODE_MB),
        kills);
  }
}
