package yarnwise.lab;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.TreeMap;
import org.apache.hadoop.yarn.api.records.Resource;

/**
 * Runs one workload on a random site, under Hadoop's scheduler and under the stub's, and compares
 * each queue's mean completion: `yarn/lab StubHonesty FOLDER [SEED...]`. An odd seed gives a site
 * with Capacity, and an even one with Fair. Each site's files and history are left in the folder.
 */
public final class StubHonesty {
  private static final int NODES = 12;
  private static final int NODE_MB = 12_288;
  private static final int VCORES = 8;
  private static final int JOBS = 200;
  private static final int SITES = 24;
  private static final int USERS_IN_A_QUEUE = 3;

  /**
   * Nodes report at other moments in each run, which a busy queue magnifies, so figures are means.
   */
  private static final int RUNS = 10;

  private static final double TOLERANCE = 0.1;

  /** Jobs then ask for about 70% of the vcores. */
  private static final double MEAN_GAP_MS = 17_000;

  private StubHonesty() {}

  public static void main(String[] arguments) throws Exception {
    if (arguments.length == 0) {
      System.err.println("usage: yarn/lab StubHonesty FOLDER [SEED...]");
      System.exit(2);
    }
    int status = 0;
    try {
      System.out.println(
          "Seed  Scheduler  Queue       Jobs  Hadoop (s)  Its range  Stub (s)   Error");
      for (int at = 1; at <= (arguments.length > 1 ? arguments.length - 1 : SITES); at++) {
        int seed = arguments.length > 1 ? Integer.parseInt(arguments[at]) : at;
        status |= agrees(seed, Paths.get(arguments[0], "site-" + seed).toAbsolutePath()) ? 0 : 1;
      }
    } catch (Exception | AssertionError fault) {
      // The cluster leaves threads behind, which would keep the JVM alive after a throw.
      fault.printStackTrace();
      status = 2;
    }
    System.exit(status);
  }

  private static boolean agrees(int seed, Path folder) throws Exception {
    // Neighbouring seeds give `Random` nearly the same first values.
    Random random = new Random(new SplittableRandom(seed).nextLong());
    String policy = seed % 2 == 0 ? "fair" : "capacity";
    Path history = Files.createDirectories(folder.resolve("history"));
    RandomSite site = new RandomSite(policy.equals("fair"), NODES * NODE_MB, folder, random);
    List<GeneratedJob> jobs = workload(site, random);
    for (int serial = 1; serial <= jobs.size(); serial++) {
      jobs.get(serial - 1).write(history, serial);
    }
    List<Object> command =
        new ArrayList<>(Arrays.asList("whatif", history, "--policy", policy, "--by", "queue"));
    command.addAll(Arrays.asList("--cluster", writeNodes(folder)));
    site.files.forEach(file -> command.addAll(Arrays.asList("--cluster", file)));
    Figures stub = new Figures();
    Figures hadoop = new Figures();
    for (int run = 1; run <= RUNS; run++) {
      runStub(command, run, stub);
      runHadoop(site, jobs, random, hadoop);
    }

    boolean agrees = true;
    for (String queue : site.leaves.keySet()) {
      DoubleSummaryStatistics real = hadoop.seconds(queue);
      double error = stub.seconds(queue).getAverage() / real.getAverage() - 1;
      agrees &= Math.abs(error) <= TOLERANCE;
      System.out.printf(
          "%4d  %-9s  %-10s %5d %11.1f %9.0f%% %9.1f %+6.1f%%%n",
          seed,
          policy,
          queue,
          jobs.stream().filter(job -> job.queue.equals(queue)).count(),
          real.getAverage(),
          100 * (real.getMax() - real.getMin()) / real.getAverage(),
          stub.seconds(queue).getAverage(),
          100 * error);
    }
    System.out.printf(
        "      Node-local maps: %.1f%% and %.1f%%. Preemption is %s. Containers taken back: %.0f and %.0f.%n",
        100 * hadoop.localShare.getAverage(),
        100 * stub.localShare.getAverage(),
        site.preempts ? "on" : "off",
        hadoop.preemptions.getAverage(),
        stub.preemptions.getAverage());
    return agrees;
  }

  /** One side's figures, with a value for each run. */
  private static final class Figures {
    final DoubleSummaryStatistics localShare = new DoubleSummaryStatistics();
    final DoubleSummaryStatistics preemptions = new DoubleSummaryStatistics();
    private final Map<String, DoubleSummaryStatistics> secondsByQueue = new TreeMap<>();

    DoubleSummaryStatistics seconds(String queue) {
      return secondsByQueue.computeIfAbsent(queue, absent -> new DoubleSummaryStatistics());
    }
  }

  private static void runStub(List<Object> command, int seed, Figures figures) throws Exception {
    List<Object> seeded = new ArrayList<>(command);
    seeded.addAll(Arrays.asList("--seed", seed));
    JsonNode answer = Yarnwise.json(seeded.toArray());
    for (JsonNode group : answer.get("groups")) {
      figures
          .seconds("root." + group.get("name").asText())
          .accept(group.get("mean_completion_s").asDouble());
    }
    figures.localShare.accept(answer.at("/policies/0/node_local").asDouble());
    figures.preemptions.accept(answer.at("/policies/0/preemptions").asDouble());
  }

  private static void runHadoop(
      RandomSite site, List<GeneratedJob> jobs, Random random, Figures figures) throws Exception {
    try (MockCluster cluster = new MockCluster(site.forHadoop())) {
      cluster.addNodes(NODES, Resource.newInstance(NODE_MB, VCORES));
      MockReplay replay = new MockReplay(cluster, jobs, random);
      replay.secondsByQueue.forEach(
          (queue, seconds) -> figures.seconds(queue).accept(seconds.getAverage()));
      figures.localShare.accept((double) replay.localMaps / replay.maps);
      figures.preemptions.accept(replay.preemptions);
    }
  }

  /**
   * Half of the jobs go to the queues by their shares, and half evenly, so that some must borrow.
   */
  private static List<GeneratedJob> workload(RandomSite site, Random random) {
    List<GeneratedJob> jobs = new ArrayList<>();
    long at = 0;
    while (jobs.size() < JOBS) {
      double draw = random.nextDouble();
      int index = 0;
      for (Map.Entry<String, Double> leaf : site.leaves.entrySet()) {
        draw -= (leaf.getValue() + 1.0 / site.leaves.size()) / 2;
        if (draw <= 0) {
          // Neighbouring queues have some users in common.
          String user = "user" + (index + random.nextInt(USERS_IN_A_QUEUE));
          jobs.add(new GeneratedJob(at, user, leaf.getKey(), NODES, random));
          break;
        }
        index++;
      }
      at += (long) (-MEAN_GAP_MS * Math.log(1 - random.nextDouble()));
    }
    return jobs;
  }

  private static Path writeNodes(Path folder) throws Exception {
    return Files.write(
        folder.resolve("nodes.toml"),
        Arrays.asList(
            "[[nodes]]",
            "count = " + NODES,
            "memory_mb = " + NODE_MB,
            "vcores = " + VCORES,
            "racks = " + MockCluster.RACKS));
  }
}
