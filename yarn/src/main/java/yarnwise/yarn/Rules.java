package yarnwise.yarn;

import java.util.Collections;
import java.util.List;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractLeafQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import yarnwise.v1.Config;
import yarnwise.v1.Queue;
import yarnwise.v1.QueueSettings;
import yarnwise.v1.Resources;
import yarnwise.v1.SchedulerRules;
import yarnwise.v1.UserLimit;

/** Capacity's queues and limits, for the server to plan by. Capacity still enforces them. */
final class Rules {
  /** Capacity has refused any larger ask already. */
  private static final Resources NO_MAXIMUM =
      Resources.newBuilder().setMemoryMb(1 << 26).setVcores(1 << 26).build();

  /** Shares that were rounded up can add up to this much. */
  private static final double SLIGHT_OVERCOMMITMENT = 1.001;

  private Rules() {}

  static Config of(CapacityScheduler scheduler, Sizes sizes, Settings settings) {
    CSQueue root = scheduler.getRootQueue();
    // Absolute capacities can promise more than the cluster has at present.
    double overcommitment = Math.max(1, promised(root));
    Config.Builder config =
        Config.newBuilder()
            .setMinimum(sizes.ofContainer(scheduler.getMinimumResourceCapability()))
            .setMaximum(NO_MAXIMUM)
            // Nobody knows how many will register, so the server waits as long as it ever does.
            .setExpectedNodes(Integer.MAX_VALUE)
            .setScheduler(SchedulerRules.getDefaultInstance())
            .addQueues(tree(root, overcommitment, hasUserWeights(scheduler)));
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

  /** A user with a weight may hold more than the queue's own settings say. */
  private static boolean hasUserWeights(CapacityScheduler scheduler) {
    return !scheduler.getConfiguration().getValByRegex("\\.user-settings\\.").isEmpty();
  }

  private static Queue tree(CSQueue queue, double overcommitment, boolean hasUserWeights) {
    // A root without nodes has no capacity yet, and must not shut every queue out for that.
    double limit = queue.getParent() == null ? 1 : share(queue.getAbsoluteMaximumCapacity());
    double guarantee = Math.min(limit, share(queue.getAbsoluteCapacity()) / overcommitment);
    Queue.Builder tree =
        Queue.newBuilder()
            .setName(queue.getQueueShortName())
            .setGuarantee(guarantee)
            .setLimit(limit);
    if (queue instanceof AbstractLeafQueue
        && overcommitment < SLIGHT_OVERCOMMITMENT
        && !hasUserWeights) {
      tree.setSettings(
          QueueSettings.newBuilder().setUserLimit(userLimit((AbstractLeafQueue) queue)));
    }
    children(queue).forEach(child -> tree.addChildren(tree(child, overcommitment, hasUserWeights)));
    return tree.build();
  }

  /**
   * The caps on applications and masters are not sent, since the server hears only of started jobs.
   */
  private static UserLimit.Builder userLimit(AbstractLeafQueue leaf) {
    UserLimit.Builder limit =
        UserLimit.newBuilder().setLeastShare(share(leaf.getUserLimit() / 100));
    return leaf.getUserLimitFactor() < 0 ? limit : limit.setFactor(leaf.getUserLimitFactor());
  }

  /** Returns the sum of the guarantees of the queues that have no children. */
  private static double promised(CSQueue queue) {
    if (children(queue).isEmpty()) {
      return share(queue.getAbsoluteCapacity());
    }
    return children(queue).stream().mapToDouble(Rules::promised).sum();
  }

  private static List<CSQueue> children(CSQueue queue) {
    return queue instanceof AbstractLeafQueue ? Collections.emptyList() : queue.getChildQueues();
  }
}
