package yarnwise.lab;

import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeUpdateSchedulerEvent;

/**
 * Containers placed a second on a full cluster: `yarn/lab PlacementRate`. In each round every node
 * ends one container and reports, and the round lasts until all of that room is filled again. No
 * master collects its containers, so Capacity asks again for each that ends.
 */
public final class PlacementRate {
  private static final int NODES = 1000;
  private static final int APPS = 1000;
  private static final int SLOTS = 8;
  private static final int TASKS = 100;
  private static final int TURNS = 3;
  private static final long TURN_NANOS = 6_000_000_000L;

  private PlacementRate() {}

  public static void main(String[] arguments) throws Exception {
    double[][] rates = new double[3][TURNS];
    try (Yarnwise server = new Yarnwise(Files.createTempDirectory("yarnwise"), "")) {
      for (int turn = 0; turn < TURNS; turn++) {
        rates[0][turn] = measure(MockCluster.settings(), false);
        rates[1][turn] =
            measure(MockCluster.withPlugIn(MockCluster.settings(), server.url()), true);
        rates[2][turn] =
            Yarnwise.json("bench", "placement", "--nodes", NODES, "--apps", APPS)
                .get("placements_per_s")
                .asDouble();
      }
    }
    String[] names = {"CapacityScheduler", "with the plug-in", "yarnwise in process"};
    for (int at = 0; at < names.length; at++) {
      Arrays.sort(rates[at]);
      System.out.printf(
          "%-20s %,12.0f a second (%,.0f to %,.0f)%n",
          names[at], rates[at][TURNS / 2], rates[at][0], rates[at][TURNS - 1]);
    }
    System.exit(0);
  }

  private static double measure(Configuration conf, boolean hasPlugIn) throws Exception {
    try (MockCluster cluster = new MockCluster(conf)) {
      cluster.addNodes(NODES, Resource.newInstance(SLOTS * 1024, SLOTS));
      for (int serial = 0; serial < APPS; serial++) {
        String user = "user" + serial % 50;
        cluster.ask(
            cluster.submit(app -> app.withUser(user)),
            MockCluster.request("*", Resource.newInstance(1024, 1), TASKS));
      }
      if (hasPlugIn) {
        cluster.awaitCondition("\\S+ schedules");
      }
      // The first turn fills the cluster, and lets the JVM compile.
      rounds(cluster);
      long byCapacity = hasPlugIn ? cluster.bridge().placedByCapacity() : 0;
      double rate = rounds(cluster);
      if (hasPlugIn && cluster.bridge().placedByCapacity() > byCapacity) {
        System.out.println(
            "Capacity took over for "
                + (cluster.bridge().placedByCapacity() - byCapacity)
                + " containers");
      }
      return rate;
    }
  }

  private static double rounds(MockCluster cluster) throws InterruptedException {
    CapacityScheduler scheduler = (CapacityScheduler) cluster.rm.getResourceScheduler();
    List<FiCaSchedulerNode> nodes = new ArrayList<>(scheduler.getAllNodes());
    long before = scheduler.getRootQueueMetrics().getAggregateAllocatedContainers();
    long started = System.nanoTime();
    while (System.nanoTime() - started < TURN_NANOS) {
      for (FiCaSchedulerNode node : nodes) {
        for (RMContainer ended : node.getCopiedListOfRunningContainers()) {
          scheduler.completedContainer(
              ended,
              SchedulerUtils.createAbnormalContainerStatus(ended.getContainerId(), ""),
              RMContainerEventType.KILL);
          break;
        }
        scheduler.handle(new NodeUpdateSchedulerEvent(node.getRMNode()));
      }
      cluster.settle();
    }
    long placed = scheduler.getRootQueueMetrics().getAggregateAllocatedContainers() - before;
    return placed * 1e9 / (System.nanoTime() - started);
  }
}
