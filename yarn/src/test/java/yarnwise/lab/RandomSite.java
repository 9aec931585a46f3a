package yarnwise.lab;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;
import org.apache.hadoop.yarn.util.resource.DominantResourceCalculator;

/** A random tree of queues with random settings, in the files that a site would have. */
final class RandomSite {
  private static final String FAIR = "yarn.scheduler.fair.";

  /** Each leaf's path, and its share of the cluster. */
  final Map<String, Double> leaves = new LinkedHashMap<>();

  final List<Path> files = new ArrayList<>();
  final boolean preempts;

  private final Configuration site = new Configuration(false);
  private final Random random;
  private final int clusterMb;

  RandomSite(boolean isFair, int clusterMb, Path folder, Random random) throws IOException {
    this.random = random;
    this.clusterMb = clusterMb;
    preempts = random.nextBoolean();
    if (isFair) {
      files.add(Files.write(folder.resolve("fair-scheduler.xml"), allocations()));
      describeFair(files.get(0));
    } else {
      describeCapacity();
    }
    files.add(folder.resolve("yarn-site.xml"));
    try (OutputStream out = Files.newOutputStream(folder.resolve("yarn-site.xml"))) {
      site.writeXml(out);
    }
  }

  /**
   * Returns the files' settings. The replay drives Hadoop's periodic work, so its threads stay
   * idle.
   */
  Configuration forHadoop() {
    Configuration conf = new YarnConfiguration();
    conf.set("net.topology.node.switch.mapping.impl", MockCluster.Racks.class.getName());
    site.forEach(property -> conf.set(property.getKey(), property.getValue()));
    conf.set(YarnConfiguration.RM_SCHEDULER_MONITOR_POLICIES, "");
    conf.setLong(FAIR + "update-interval-ms", Integer.MAX_VALUE);
    // Hadoop's own folder is shared by every manager on the machine.
    conf.set(
        YarnConfiguration.FS_NODE_ATTRIBUTE_STORE_ROOT_DIR,
        files.get(0).resolveSibling("attributes").toUri().toString());
    return conf;
  }

  private String oneOf(String choices) {
    String[] all = choices.split(" ");
    return all[random.nextInt(all.length)];
  }

  private boolean sometimes() {
    return random.nextInt(4) == 0;
  }

  /** The root has two or three children, and half of those have two of their own. */
  private int[] childWeights(String path) {
    int count =
        path.equals("root")
            ? 2 + random.nextInt(2)
            : path.length() == "root.a".length() ? 2 * random.nextInt(2) : 0;
    return random.ints(count, 1, 5).toArray();
  }

  private static String child(String path, int index) {
    return (path.equals("root") ? "" : path.substring("root.".length())) + (char) ('a' + index);
  }

  private void describeCapacity() {
    site.set(YarnConfiguration.RM_SCHEDULER, CapacityScheduler.class.getName());
    site.setBoolean(YarnConfiguration.RM_SCHEDULER_ENABLE_MONITORS, preempts);
    if (random.nextBoolean()) {
      site.set(
          MockCluster.CAPACITY + "resource-calculator", DominantResourceCalculator.class.getName());
    }
    site.set(MockCluster.CAPACITY + "maximum-am-resource-percent", oneOf("0.1 0.2 0.5"));
    site.set(
        MockCluster.CAPACITY + "per-node-heartbeat.maximum-offswitch-assignments", oneOf("1 100"));
    addCapacityQueue("root", 1);
  }

  private void addCapacityQueue(String path, double share) {
    String prefix = MockCluster.CAPACITY + path + ".";
    int[] weights = childWeights(path);
    if (weights.length == 0) {
      leaves.put(path, share);
      site.set(prefix + "user-limit-factor", oneOf("1 2 4"));
      site.set(prefix + "minimum-user-limit-percent", oneOf("100 50 25"));
      site.set(prefix + "ordering-policy", oneOf("fifo fair"));
      site.setBoolean(prefix + "disable_preemption", sometimes());
      if (sometimes()) {
        site.setInt(prefix + "max-parallel-apps", 3 + random.nextInt(4));
      }
      return;
    }
    List<String> names = new ArrayList<>();
    int total = Arrays.stream(weights).sum();
    int percentLeft = 100;
    for (int index = 0; index < weights.length; index++) {
      int percent = index == weights.length - 1 ? percentLeft : 100 * weights[index] / total;
      percentLeft -= percent;
      names.add(child(path, index));
      site.setInt(prefix + names.get(index) + ".capacity", percent);
      site.setInt(
          prefix + names.get(index) + ".maximum-capacity",
          random.nextBoolean() ? 100 : (percent + 100) / 2);
      addCapacityQueue(path + "." + names.get(index), share * percent / 100);
    }
    site.set(prefix + "queues", String.join(",", names));
  }

  private void describeFair(Path allocations) {
    site.set(YarnConfiguration.RM_SCHEDULER, FairScheduler.class.getName());
    site.set(FAIR + "allocation.file", allocations.toString());
    site.setBoolean(FAIR + "preemption", preempts);
    site.setBoolean(FAIR + "assignmultiple", random.nextBoolean());
    site.setBoolean(FAIR + "dynamic.max.assign", random.nextBoolean());
    String threshold = oneOf("-1 0.5");
    site.set(FAIR + "locality.threshold.node", threshold);
    site.set(FAIR + "locality.threshold.rack", threshold);
  }

  private List<String> allocations() {
    List<String> lines = new ArrayList<>();
    lines.add("<allocations>");
    lines.add(element("defaultQueueSchedulingPolicy", oneOf("fair drf")));
    lines.add(element("queueMaxAMShareDefault", oneOf("0.2 0.5")));
    lines.add(element("defaultFairSharePreemptionTimeout", oneOf("10 30")));
    lines.add(element("defaultMinSharePreemptionTimeout", oneOf("10 30")));
    if (sometimes()) {
      lines.add(element("userMaxAppsDefault", 3 + random.nextInt(3)));
    }
    addFairQueue("root", 1, 1, lines);
    lines.add("</allocations>");
    return lines;
  }

  private void addFairQueue(String path, int weight, double share, List<String> lines) {
    lines.add(
        "<queue name=\""
            + path.substring(path.lastIndexOf('.') + 1)
            + "\">"
            + element("weight", weight));
    if (share < 1 && sometimes()) {
      lines.add(element("minResources", (int) (share * clusterMb) + " mb, 10 vcores"));
    }
    if (share < 1 && sometimes()) {
      lines.add(element("maxResources", (int) (50 * (share + 1)) + "%"));
    }
    if (share < 1 && sometimes()) {
      lines.add(element("maxRunningApps", 4 + random.nextInt(5)));
    }
    int[] weights = childWeights(path);
    if (weights.length == 0) {
      leaves.put(path, share);
    }
    for (int index = 0; index < weights.length; index++) {
      double part = (double) weights[index] / Arrays.stream(weights).sum();
      addFairQueue(path + "." + child(path, index), weights[index], share * part, lines);
    }
    lines.add("</queue>");
  }

  private static String element(String name, Object value) {
    return "<" + name + ">" + value + "</" + name + ">";
  }
}
