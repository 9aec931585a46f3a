package yarnwise.yarn;

import java.util.List;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.UsersManager;
import yarnwise.v1.Config;
import yarnwise.v1.Queue;
import yarnwise.v1.QueueSettings;
import yarnwise.v1.Resources;
import yarnwise.v1.SchedulerRules;
import yarnwise.v1.UserLimit;

/**
 * Capacity's queues and their limits in one partition, for the server to plan by. Capacity still
 * enforces them.
 */
final class Rules {
  /** Capacity has refused any larger ask already. */
  private static final Resources NO_MAXIMUM =
      Resources.newBuilder().setMemoryMb(1 << 26).setVcores(1 << 26).build();

  /** Shares that were rounded up can add up to this much. */
  private static final double SLIGHT_OVERCOMMITMENT = 1.001;

  private final String label;

  /** Absolute capacities can promise more than the cluster has at present, by this factor. */
  private final double overcommitment;

  /** A user with a weight may hold more than the queue's own settings say. */
  private final boolean hasUserWeights;

  private Rules(CapacityScheduler scheduler, String label) {
    this.label = label;
    overcommitment = Math.max(1, promised(scheduler.getRootQueue()));
    hasUserWeights = !scheduler.getConfiguration().getValByRegex("\\.user-settings\\.").isEmpty();
  }

  static Config of(CapacityScheduler scheduler, String label, Sizes sizes, Settings settings) {
    Config.Builder config =
        Config.newBuilder()
            .setMinimum(sizes.ofContainer(scheduler.getMinimumResourceCapability()))
            .setMaximum(NO_MAXIMUM)
            // Nobody knows how many will register, so the server waits as long as it ever does.
            .setExpectedNodes(Integer.MAX_VALUE)
            .setScheduler(SchedulerRules.newBuilder().setCountsOnlyMemory(sizes.countsOnlyMemory()))
            .addQueues(new Rules(scheduler, label).tree(scheduler.getRootQueue()));
    if (settings.hasSpareNodes(label)) {
      config
          .setSpareNodes(settings.spareNodes)
          .setSpareCapacity(sizes.ofSpareNode(settings.spareCapacity));
    }
    return config.build();
  }

  /** Rounded up, so that the server is never stricter than Capacity. NaN counts as 0. */
  private static double share(float given) {
    return given > 0 ? Math.min(1, Math.ceil(given * 1e6) / 1e6) : 0;
  }

  private Queue tree(CSQueue queue) {
    // A root without nodes has no capacity yet, and must not shut every queue out for that.
    double limit = queue.getParent() == null ? 1 : limit(queue);
    double guarantee = Math.min(limit, guarantee(queue) / overcommitment);
    String path = queue.getQueuePath();
    Queue.Builder tree =
        Queue.newBuilder()
            .setName(path.substring(path.lastIndexOf('.') + 1))
            .setGuarantee(guarantee)
            .setLimit(limit);
    UsersManager users = Queues.users(queue);
    if (users != null && overcommitment < SLIGHT_OVERCOMMITMENT && !hasUserWeights) {
      tree.setSettings(QueueSettings.newBuilder().setUserLimit(userLimit(users, guarantee)));
    }
    Queues.children(queue).forEach(child -> tree.addChildren(tree(child)));
    return tree.build();
  }

  private double guarantee(CSQueue queue) {
    return share(queue.getQueueCapacities().getAbsoluteCapacity(label));
  }

  private double limit(CSQueue queue) {
    return Queues.mayUse(queue, label)
        ? share(queue.getQueueCapacities().getAbsoluteMaximumCapacity(label))
        : 0;
  }

  /**
   * The caps on applications and masters are not sent, since the server hears only of started jobs.
   * Nor is the factor of a queue without a guarantee, which Hadoop ignores from 3.4 on.
   */
  private static UserLimit.Builder userLimit(UsersManager users, double guarantee) {
    UserLimit.Builder limit =
        UserLimit.newBuilder().setLeastShare(share(Queues.minimumUserLimitPercent(users) / 100));
    float factor = users.getUserLimitFactor();
    return factor < 0 || guarantee == 0 ? limit : limit.setFactor(factor);
  }

  /** Returns the sum of the guarantees of the queues that have no children. */
  private double promised(CSQueue queue) {
    List<CSQueue> children = Queues.children(queue);
    return children.isEmpty()
        ? guarantee(queue)
        : children.stream().mapToDouble(this::promised).sum();
  }
}
