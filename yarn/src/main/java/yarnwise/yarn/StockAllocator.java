package yarnwise.yarn;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.Lock;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ResourceLimits;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSAssignment;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.SchedulingMode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.AssignmentInformation;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement.SimpleCandidateNodeSet;

/**
 * Runs Capacity's own allocator on one node of a partition that the server schedules, for what only
 * Capacity knows. As under asynchronous scheduling, the allocator only proposes, and a proposal
 * that is not committed changes nothing.
 */
final class StockAllocator {
  private static final SchedulingMode OWN = SchedulingMode.RESPECT_PARTITION_EXCLUSIVITY;
  private static final SchedulingMode LENT = SchedulingMode.IGNORE_PARTITION_EXCLUSIVITY;

  /** The most proposals for one node in one turn, which is Capacity's default for a heartbeat. */
  private static final int MOST_PROPOSALS = 100;

  /** A container that Capacity would allocate or reserve. */
  private static final class Proposal {
    CSAssignment assignment;
    RMContainer container;
    FiCaSchedulerApp attempt;
    boolean isReservation;
  }

  private final CapacityScheduler scheduler;
  private final Lock writeLock;
  private final Grants grants;
  private final String label;

  StockAllocator(CapacityScheduler scheduler, Lock writeLock, Grants grants, String label) {
    this.scheduler = scheduler;
    this.writeLock = writeLock;
    this.grants = grants;
    this.label = label;
  }

  /** Gives one application a container, and never a reservation. Returns whether it did. */
  boolean serve(FiCaSchedulerApp attempt, FiCaSchedulerNode node) {
    writeLock.lock();
    try {
      if (!grants.isInPartition(node) || !Queues.mayUse(Queues.of(attempt), label)) {
        return false;
      }
      Resource cluster = scheduler.getClusterResource();
      ResourceLimits limits = new ResourceLimits(cluster);
      limits.setHeadroom(cluster);
      CSAssignment assignment =
          attempt.assignContainers(cluster, new SimpleCandidateNodeSet<>(node), limits, OWN, null);
      return assignment.getAssignmentInformation().getNumAllocations() > 0
          && grants.commit(assignment, OWN);
    } finally {
      writeLock.unlock();
    }
  }

  /**
   * Gives out room that the preemption monitor has freed or made killable. Returns whether what is
   * left should be saved up for a starved ask.
   */
  boolean serveFreedRoom(FiCaSchedulerNode node) {
    writeLock.lock();
    try {
      if (!grants.isInPartition(node)) {
        return false;
      }
      retryReservation(node);
      CSQueue root = scheduler.getRootQueue();
      for (int turn = 0; turn < MOST_PROPOSALS && node.getReservedContainer() == null; turn++) {
        CSAssignment assignment = assign(root, node, OWN);
        Proposal proposal = read(assignment);
        if (proposal == null) {
          // Capacity leaves room idle while the ask that is owed it is larger than all that is
          // free.
          return assignment.getSkippedType() == CSAssignment.SkippedType.QUEUE_LIMIT
              && Queues.hasStarvedLeaf(root, label);
        }
        boolean isStarved = Queues.isBelowGuarantee(Queues.of(proposal.attempt), label);
        if (awaitsGang(proposal.attempt)) {
          discard(proposal);
          return isStarved && savesForGang(proposal, node);
        } else if (!isStarved && Queues.hasStarvedLeaf(root, label)) {
          // Capacity passes over a starved ask that waits for locality, and the server does not.
          discard(proposal);
          return false;
        } else if (!grants.commit(assignment, OWN)) {
          return false;
        }
      }
      return false;
    } finally {
      writeLock.unlock();
    }
  }

  static List<RMContainer> killable(FiCaSchedulerNode node) {
    // Hadoop returns a view of a map that the node's own lock guards.
    synchronized (node) {
      return new ArrayList<>(node.getKillableContainers().values());
    }
  }

  /** Returns whether unlabelled asks wait, and may use this partition's idle room. */
  boolean hasBorrowers() {
    if (label.isEmpty() || !Queues.hasPending(scheduler.getRootQueue(), Partition.NO_LABEL)) {
      return false;
    }
    try {
      return !scheduler.getRMContext().getNodeLabelManager().isExclusiveNodeLabel(label);
    } catch (IOException labelWasRemoved) {
      return false;
    }
  }

  /** Lends the node's room to unlabelled asks, unless one of the partition's own could use it. */
  void lend(FiCaSchedulerNode node) {
    writeLock.lock();
    try {
      if (!grants.isInPartition(node) || isWantedByItsPartition(node)) {
        return;
      }
      int proposals = 0;
      while (proposals < MOST_PROPOSALS && lendOnce(node)) {
        proposals++;
      }
    } finally {
      writeLock.unlock();
    }
  }

  void unreserve(FiCaSchedulerNode node) {
    writeLock.lock();
    try {
      RMContainer reserved = node.getReservedContainer();
      if (reserved != null) {
        scheduler.killReservedContainer(reserved);
      }
    } finally {
      writeLock.unlock();
    }
  }

  /** Fulfils the node's reservation if it now fits, and drops it if it is of no more use. */
  private void retryReservation(FiCaSchedulerNode node) {
    RMContainer reserved = node.getReservedContainer();
    FiCaSchedulerApp attempt = reserved == null ? null : ownerOf(reserved);
    if (attempt == null) {
      return;
    }
    grants.commit(assign(Queues.of(attempt), node, OWN), OWN);
    if (node.getReservedContainer() == reserved
        && grants.fits(reserved.getReservedResource(), node.getUnallocatedResource())) {
      unreserve(node);
    }
  }

  /**
   * Returns whether the gang still lacks room. Only the server starts a gang whole, and it can use
   * only room that is really free, so the node's killable containers are killed now.
   */
  private boolean savesForGang(Proposal proposal, FiCaSchedulerNode node) {
    Resource size = proposal.assignment.getResource();
    long members = 0;
    for (FiCaSchedulerNode other : scheduler.getAllNodes()) {
      if (other.getPartition().equals(label) && other.getReservedContainer() == null) {
        Resource room = other.getUnallocatedResource();
        long fitting = scheduler.getResourceCalculator().computeAvailableContainers(room, size);
        members += Math.max(0, fitting);
      }
    }
    if (members >= Submissions.gangSize(appOf(proposal.attempt))) {
      return false;
    }
    killable(node).forEach(grants::preempt);
    return true;
  }

  /** The server may be saving the room for such an ask, or waiting for a better node for it. */
  private boolean isWantedByItsPartition(FiCaSchedulerNode node) {
    Proposal proposal = read(assign(scheduler.getRootQueue(), node, OWN));
    if (proposal != null) {
      discard(proposal);
    }
    return proposal != null;
  }

  /** Returns whether to go on. */
  private boolean lendOnce(FiCaSchedulerNode node) {
    Proposal proposal = read(assign(scheduler.getRootQueue(), node, LENT));
    if (proposal == null) {
      return false;
    } else if (proposal.isReservation || awaitsGang(proposal.attempt)) {
      discard(proposal);
      // Capacity then passes over this ask for a while, so that it does not block those behind it.
      proposal.attempt.resetMissedNonPartitionedRequestSchedulingOpportunity(
          proposal.container.getAllocatedSchedulerKey());
      return true;
    }
    return grants.commit(proposal.assignment, LENT);
  }

  /** Returns null if Capacity has chosen nothing. */
  private Proposal read(CSAssignment assignment) {
    Proposal proposal = new Proposal();
    proposal.assignment = assignment;
    AssignmentInformation outcome = proposal.assignment.getAssignmentInformation();
    proposal.isReservation = outcome.getAllocationDetails().isEmpty();
    List<AssignmentInformation.AssignmentDetails> details =
        proposal.isReservation ? outcome.getReservationDetails() : outcome.getAllocationDetails();
    if (details.isEmpty()) {
      return null;
    }
    proposal.container = details.get(0).rmContainer;
    proposal.attempt = ownerOf(proposal.container);
    return proposal.attempt == null ? null : proposal;
  }

  private CSAssignment assign(CSQueue queue, FiCaSchedulerNode node, SchedulingMode mode) {
    Resource cluster = scheduler.getClusterResource();
    String askedLabel = mode == OWN ? label : Partition.NO_LABEL;
    Resource limit =
        scheduler.getRMContext().getNodeLabelManager().getResourceByLabel(askedLabel, cluster);
    return queue.assignContainers(
        cluster, new SimpleCandidateNodeSet<>(node), new ResourceLimits(limit), mode);
  }

  /** The allocator has counted the container as on its way to the application. */
  private static void discard(Proposal proposal) {
    if (!proposal.isReservation) {
      proposal.attempt.decUnconfirmedRes(proposal.assignment.getResource());
    }
  }

  private FiCaSchedulerApp ownerOf(RMContainer container) {
    return scheduler.getApplicationAttempt(container.getApplicationAttemptId());
  }

  private RMApp appOf(FiCaSchedulerApp attempt) {
    return scheduler.getRMContext().getRMApps().get(attempt.getApplicationId());
  }

  private boolean awaitsGang(FiCaSchedulerApp attempt) {
    RMApp app = appOf(attempt);
    return app != null
        && Submissions.gangSize(app) > 0
        && !attempt.isWaitingForAMContainer()
        && !Submissions.hasHadTasks(app);
  }
}
