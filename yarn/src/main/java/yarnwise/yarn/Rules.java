package yarnwise.yarn;

import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractLeafQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import yarnwise.v1.Config;
import yarnwise.v1.Queue;
import yarnwise.v1.Resources;

/** Capacity's queues and limits, for the server to plan by. Capacity still enforces them. */
final class Rules {
  /** Capacity has refused any larger ask already. */
  private static final Resources NO_MAXIMUM =
      Resources.newBuilder().setMemoryMb(1 << 26).setVcores(1 << 26).build();

  private Rules() {}

  static Config of(CapacityScheduler scheduler, Sizes sizes, Settings settings) {
    List<CSQueue> leaves = new ArrayList<>();
    collectLeaves(scheduler.getRootQueue(), leaves);
    // Absolute capacities can promise more than the cluster has at present.
    double promised = leaves.stream().mapToDouble(leaf -> share(leaf.getAbsoluteCapacity())).sum();
    Config.Builder config =
        Config.newBuilder()
            .setMinimum(sizes.ofContainer(scheduler.getMinimumResourceCapability()))
            .setMaximum(NO_MAXIMUM)
            // Nobody knows how many will register, so the server waits as long as it ever does.
            .setExpectedNodes(Integer.MAX_VALUE);
    for (CSQueue leaf : leaves) {
      double limit = share(leaf.getAbsoluteMaximumCapacity());
      double guarantee = Math.min(limit, share(leaf.getAbsoluteCapacity()) / Math.max(1, promised));
      config.addQueues(
          Queue.newBuilder().setName(leaf.getQueuePath()).setGuarantee(guarantee).setLimit(limit));
    }
    if (settings.spareNodes > 0) {
      config
          .setSpareNodes(settings.spareNodes)
          .setSpareCapacity(sizes.ofNode(settings.spareCapacity));
    }
    return config.build();
  }

  /** Rounded up, so that the server is never stricter than Capacity. NaN counts as 0. */
  private static double share(float given) {
    return given > 0 ? Math.min(1, Math.ceil(given * 1e6) / 1e6) : 0;
  }

  private static void collectLeaves(CSQueue queue, List<CSQueue> leaves) {
    if (queue instanceof AbstractLeafQueue) {
      leaves.add(queue);
    } else {
      queue.getChildQueues().forEach(child -> collectLeaves(child, leaves));
    }
  }
}
