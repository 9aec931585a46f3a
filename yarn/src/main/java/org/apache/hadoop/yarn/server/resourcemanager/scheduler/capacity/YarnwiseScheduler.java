package org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity;

import java.lang.invoke.MethodHandles;
import java.util.List;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.SchedulingRequest;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.Allocation;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ContainerUpdates;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ResourceCommitRequest;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.SchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement.CandidateNodeSet;
import yarnwise.yarn.Bridge;

/**
 * A CapacityScheduler that takes its placements from a yarnwise server while one answers. Hadoop's
 * threads only note here what has changed, so the server cannot hold them up or make them fail.
 * Until the bridge has found all that it needs of this Hadoop, each method only calls Capacity's.
 *
 * <p>This class is in Hadoop's package because only a package-private method separates a
 * heartbeat's bookkeeping from its allocation.
 */
public class YarnwiseScheduler extends CapacityScheduler {
  private final Bridge bridge = new Bridge(this, MethodHandles.lookup(), () -> writeLock);

  public Bridge bridge() {
    return bridge;
  }

  @Override
  public void serviceStart() throws Exception {
    super.serviceStart();
    bridge.start();
  }

  @Override
  public void serviceStop() throws Exception {
    bridge.stop();
    super.serviceStop();
  }

  @Override
  public void handle(SchedulerEvent event) {
    super.handle(event);
    if (bridge.isLinked()) {
      bridge.handled(event);
    }
  }

  /** Heartbeats, asynchronous scheduling and multi-node placement all allocate through this. */
  @Override
  CSAssignment allocateContainersToNode(
      CandidateNodeSet<FiCaSchedulerNode> candidates, boolean withNodeHeartbeat) {
    boolean serverDecides = bridge.isLinked() && bridge.isDeciding(candidates.getPartition());
    return serverDecides ? null : super.allocateContainersToNode(candidates, withNodeHeartbeat);
  }

  @Override
  protected void nodeUpdate(RMNode node) {
    super.nodeUpdate(node);
    if (bridge.isLinked()) {
      bridge.heartbeat(node.getNodeID());
    }
  }

  @Override
  @SuppressWarnings("rawtypes") // Hadoop declares the raw type.
  public boolean tryCommit(Resource cluster, ResourceCommitRequest request, boolean updatePending) {
    boolean isCommitted = super.tryCommit(cluster, request, updatePending);
    if (isCommitted && bridge.isLinked()) {
      bridge.committed(request);
    }
    return isCommitted;
  }

  @Override
  public Allocation allocate(
      ApplicationAttemptId attempt,
      List<ResourceRequest> asks,
      List<SchedulingRequest> constrained,
      List<ContainerId> released,
      List<String> blacklistAdditions,
      List<String> blacklistRemovals,
      ContainerUpdates updates) {
    Allocation allocation;
    synchronized (bridge.deliveryLock(attempt.getApplicationId())) {
      allocation =
          super.allocate(
              attempt, asks, constrained, released, blacklistAdditions, blacklistRemovals, updates);
    }
    if (bridge.isLinked()
        && (hasAny(asks, constrained, blacklistAdditions, blacklistRemovals) || grows(updates))) {
      bridge.asked(attempt.getApplicationId());
    }
    return allocation;
  }

  private static boolean grows(ContainerUpdates updates) {
    return updates != null && hasAny(updates.getIncreaseRequests(), updates.getPromotionRequests());
  }

  private static boolean hasAny(List<?>... lists) {
    for (List<?> list : lists) {
      if (list != null && !list.isEmpty()) {
        return true;
      }
    }
    return false;
  }
}
