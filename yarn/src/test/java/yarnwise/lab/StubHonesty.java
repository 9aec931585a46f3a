package yarnwise.lab;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;

/** One workload on Hadoop's schedulers and on the stub's: `yarn/lab StubHonesty [SEED...]`. */
public final class StubHonesty {
  private static final int NODES = 20;
  private static final int NODE_MB = 12_288;
  private static final int VCORES = 8;
  private static final int JOBS = 80;

  /** Jobs then ask for about 80% of the vcores. */
  private static final double MEAN_GAP_MS = 8500;

  private StubHonesty() {}

  public static void main(String[] seeds) throws Exception {
    System.out.println("Seed  Policy    Completion (s)  Stub's  Node-local  Stub's");
    for (String seed : seeds.length > 0 ? seeds : new String[] {"1", "2", "3"}) {
      Random random = new Random(Long.parseLong(seed));
      Path folder = Files.createTempDirectory("workload");
      Path history = Files.createDirectory(folder.resolve("history"));
      List<MapJob> jobs = new ArrayList<>();
      for (long at = 0;
          jobs.size() < JOBS;
          at += (long) (-MEAN_GAP_MS * Math.log(1 - random.nextDouble()))) {
        jobs.add(new MapJob(at, NODES, random));
        jobs.get(jobs.size() - 1).write(history, jobs.size());
      }
      Path nodes =
          Files.write(
              folder.resolve("cluster.toml"),
              Arrays.asList(
                  "[[nodes]]",
                  "count = " + NODES,
                  "memory_mb = " + NODE_MB,
                  "vcores = " + VCORES,
                  "racks = " + MockCluster.RACKS));
      for (String policy : new String[] {"capacity", "fair"}) {
        JsonNode stub =
            Yarnwise.json("whatif", history, "--cluster", nodes, "--policy", policy)
                .get("policies")
                .get(0);
        try (MockCluster cluster =
            new MockCluster(policy.equals("fair") ? fair(folder) : capacity())) {
          cluster.addNodes(NODES, Resource.newInstance(NODE_MB, VCORES));
          MockReplay real = new MockReplay(cluster, jobs);
          System.out.printf(
              "%-5s %-9s %14.1f %7.1f %10.1f%% %6.1f%%%n",
              seed,
              policy,
              real.meanCompletionSeconds,
              stub.get("mean_completion_s").asDouble(),
              100.0 * real.localTasks / real.tasks,
              100 * stub.get("node_local").asDouble());
        }
      }
    }
    System.exit(0);
  }

  /** Tuned as docs/whatif.md says that the stub's is. */
  private static Configuration capacity() {
    Configuration conf = MockCluster.settings();
    conf.set(MockCluster.CAPACITY + "root.queues", MapJob.QUEUE);
    conf.setInt(MockCluster.CAPACITY + "root." + MapJob.QUEUE + ".capacity", 100);
    conf.setFloat(MockCluster.CAPACITY + "maximum-am-resource-percent", 0.15f);
    conf.setInt(MockCluster.CAPACITY + "node-locality-delay", NODES);
    conf.setInt(MockCluster.CAPACITY + "rack-locality-additional-delay", 0);
    return conf;
  }

  private static Configuration fair(Path folder) throws Exception {
    Path queues =
        Files.write(
            folder.resolve("fair-scheduler.xml"),
            Arrays.asList(
                "<allocations>",
                "<defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>",
                "<queueMaxAMShareDefault>0.1</queueMaxAMShareDefault>",
                "</allocations>"));
    Configuration conf = MockCluster.settings();
    conf.set("yarn.resourcemanager.scheduler.class", FairScheduler.class.getName());
    conf.set("yarn.scheduler.fair.allocation.file", queues.toString());
    conf.setBoolean("yarn.scheduler.fair.assignmultiple", true);
    conf.setBoolean("yarn.scheduler.fair.dynamic.max.assign", false);
    conf.setFloat("yarn.scheduler.fair.locality.threshold.node", 1);
    conf.setFloat("yarn.scheduler.fair.locality.threshold.rack", 1);
    return conf;
  }
}
