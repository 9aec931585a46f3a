package yarnwise.yarn;

import java.util.Collections;
import java.util.List;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.NodeType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSAssignment;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.SchedulingMode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.UsersManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ContainerAllocationProposal;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ResourceCommitRequest;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.SchedulerContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement.AppPlacementAllocator;
import org.apache.hadoop.yarn.server.scheduler.SchedulerRequestKey;
import org.apache.hadoop.yarn.server.utils.BuilderUtils;
import org.apache.hadoop.yarn.util.resource.Resources;

/**
 * Grants containers through Capacity's own commit, which checks room, pending counts, user limits
 * and queue maximums. This class adds the other checks that Capacity's allocator would have made.
 * The caller holds the scheduler's write lock.
 */
final class Grants {
  private static final SchedulingMode MODE = SchedulingMode.RESPECT_PARTITION_EXCLUSIVITY;

  private final CapacityScheduler scheduler;
  private final String label;

  Grants(CapacityScheduler scheduler, String label) {
    this.scheduler = scheduler;
    this.label = label;
  }

  /** A node may have left, or got another label, since the mirror last looked. */
  boolean isInPartition(FiCaSchedulerNode node) {
    return scheduler.getNode(node.getNodeID()) == node && node.getPartition().equals(label);
  }

  static boolean isBlacklisted(FiCaSchedulerApp attempt, FiCaSchedulerNode node) {
    return attempt.isPlaceBlacklisted(node.getNodeName())
        || attempt.isPlaceBlacklisted(node.getRackName());
  }

  /** Returns the locality level at which this ask may use the node, or null if it may not. */
  static NodeType level(FiCaSchedulerApp attempt, SchedulerRequestKey key, FiCaSchedulerNode node) {
    AppPlacementAllocator<FiCaSchedulerNode> ask = attempt.getAppPlacementAllocator(key);
    if (ask == null || !ask.precheckNode(node, MODE) || isBlacklisted(attempt, node)) {
      return null;
    } else if (ask.canAllocate(NodeType.NODE_LOCAL, node)) {
      return NodeType.NODE_LOCAL;
    } else if (ask.canAllocate(NodeType.RACK_LOCAL, node)) {
      return ask.canDelayTo(node.getRackName()) ? NodeType.RACK_LOCAL : null;
    }
    boolean mayRelax = ask.canDelayTo(ResourceRequest.ANY);
    return mayRelax && ask.canAllocate(NodeType.OFF_SWITCH, node) ? NodeType.OFF_SWITCH : null;
  }

  boolean fits(Resource size, Resource room) {
    return Resources.fitsIn(scheduler.getResourceCalculator(), size, room);
  }

  /** Returns whether a gang is within its queues' limits and its user's. */
  boolean hasHeadroom(FiCaSchedulerApp attempt, Resource total, Resource last) {
    CSQueue leaf = Queues.of(attempt);
    for (CSQueue queue = leaf; queue != null; queue = queue.getParent()) {
      Resource used = queue.getQueueResourceUsage().getUsed(label);
      if (!fits(Resources.add(used, total), queue.getEffectiveMaxCapacity(label))) {
        return false;
      }
    }
    UsersManager users = Queues.users(leaf);
    UsersManager.User user = users.getUser(attempt.getUser());
    // A user's last container may go over the limit.
    Resource beforeLast = Resources.subtractFrom(Resources.add(user.getUsed(label), total), last);
    Resource guarantee = leaf.getEffectiveCapacity(label);
    // With several active users the limit is also a share, which could stop the gang half way.
    boolean isShared = Queues.minimumUserLimitPercent(users) < 100 && users.getNumActiveUsers() > 1;
    Resource limit;
    if (isShared) {
      limit =
          users.getComputedResourceLimitForActiveUsers(
              attempt.getUser(), scheduler.getClusterResource(), label, MODE);
    } else if (users.getUserLimitFactor() < 0) {
      return true;
    } else {
      limit =
          Resources.multiplyAndNormalizeUp(
              scheduler.getResourceCalculator(),
              guarantee,
              users.getUserLimitFactor() * Math.max(1, user.getWeight()),
              scheduler.getMinimumResourceCapability());
    }
    return Resources.lessThanOrEqual(
        scheduler.getResourceCalculator(), scheduler.getClusterResource(), beforeLast, limit);
  }

  /** Commits one container and returns it, or returns null if Capacity refuses it. */
  RMContainer commit(
      FiCaSchedulerApp attempt,
      SchedulerRequestKey key,
      FiCaSchedulerNode node,
      NodeType level,
      Resource size) {
    Container container =
        BuilderUtils.newContainer(
            null,
            node.getNodeID(),
            node.getHttpAddress(),
            size,
            key.getPriority(),
            null,
            key.getAllocationRequestId());
    RMContainer granted = attempt.allocate(node, key, container);
    if (granted == null) {
      return null;
    }
    // Making this from a CSAssignment would look up the application and the node again.
    ContainerAllocationProposal<FiCaSchedulerApp, FiCaSchedulerNode> proposal =
        new ContainerAllocationProposal<>(
            new SchedulerContainer<>(attempt, node, granted, label, true),
            null,
            null,
            level,
            level,
            MODE,
            size);
    attempt.incUnconfirmedRes(size);
    if (!commit(new ResourceCommitRequest<>(Collections.singletonList(proposal), null, null))) {
      return null;
    }
    // Capacity lends labelled room only to an ask that has long gone without.
    attempt.resetMissedNonPartitionedRequestSchedulingOpportunity(key);
    return granted;
  }

  /** Kills an incomplete gang's containers. None was collected, so YARN restores their asks. */
  void takeBack(List<RMContainer> containers) {
    for (RMContainer container : containers) {
      scheduler.completedContainer(
          container,
          SchedulerUtils.createAbnormalContainerStatus(
              container.getContainerId(), "Its gang could not be completed"),
          RMContainerEventType.KILL);
    }
  }

  /** Kills a container at once. Under lazy preemption, Capacity's own way would only mark it. */
  void preempt(RMContainer container) {
    scheduler.completedContainer(
        container,
        SchedulerUtils.createPreemptedContainerStatus(
            container.getContainerId(), SchedulerUtils.PREEMPTED_CONTAINER),
        RMContainerEventType.KILL);
  }

  /** Commits on this thread, even where Capacity has a thread for committing. */
  boolean commit(CSAssignment assignment, SchedulingMode mode) {
    assignment.setSchedulingMode(mode);
    ResourceCommitRequest<FiCaSchedulerApp, FiCaSchedulerNode> request =
        scheduler.createResourceCommitRequest(assignment);
    return request != null && commit(request);
  }

  private boolean commit(ResourceCommitRequest<FiCaSchedulerApp, FiCaSchedulerNode> request) {
    return scheduler.tryCommit(scheduler.getClusterResource(), request, true);
  }
}
