package yarnwise.yarn;

import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.function.Supplier;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ContainerAllocationProposal;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ResourceCommitRequest;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.SchedulerContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAttemptAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAttemptRemovedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppRemovedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.ContainerPreemptEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeLabelsUpdateSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeRemovedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.SchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.SchedulerEventType;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Joins Capacity to the server. Its thread checks that this Hadoop has what the plug-in needs, and
 * then keeps a {@link Partition} running for each node label in use. Hadoop's threads call it to
 * note changes, which it passes to the partitions that they concern.
 */
public final class Bridge {
  private static final Logger LOG = LoggerFactory.getLogger(Bridge.class);

  /** The labels are surveyed at least this often, and at most that often. */
  private static final long LONGEST_PAUSE_MS = 1000;

  private static final long SHORTEST_PAUSE_MS = 100;

  /** With this many locks, two masters seldom want the same one at once. */
  private static final int DELIVERY_LOCKS = 1024;

  final CapacityScheduler scheduler;
  final AtomicLong placedByServer = new AtomicLong();

  private final MethodHandles.Lookup schedulersLookup;
  private final Supplier<Lock> writeLock;
  private final Map<String, Partition> partitions = new ConcurrentHashMap<>();
  private final Map<String, String> conditions = new ConcurrentHashMap<>();
  private final Object[] deliveryLocks = new Object[DELIVERY_LOCKS];
  private final AtomicLong placed = new AtomicLong();
  private final Semaphore nodeChanges = new Semaphore(0);
  private final Thread thread = thread(Partition.NO_LABEL, "yarnwise-bridge", this::run);
  private volatile boolean isLinked;

  /**
   * The lookup is that of the scheduler's class, which reaches more of Hadoop than this package
   * does. The lock is fetched only once it is known to exist.
   */
  public Bridge(
      CapacityScheduler scheduler,
      MethodHandles.Lookup schedulersLookup,
      Supplier<Lock> writeLock) {
    this.scheduler = scheduler;
    this.schedulersLookup = schedulersLookup;
    this.writeLock = writeLock;
    Arrays.setAll(deliveryLocks, at -> new Object());
  }

  public void start() {
    thread.start();
  }

  public void stop() {
    thread.interrupt();
    partitions.values().forEach(Partition::stop);
  }

  /** Returns whether this Hadoop is known to have everything that the plug-in calls. */
  public boolean isLinked() {
    return isLinked;
  }

  /** Returns whether the server schedules the nodes with this label. */
  public boolean isDeciding(String label) {
    Partition partition = partitions.get(label);
    return partition != null && partition.isDeciding();
  }

  /** Returns who schedules the nodes without a label and why, as last logged. */
  public String condition() {
    return condition(Partition.NO_LABEL);
  }

  public String condition(String label) {
    return conditions.getOrDefault(label, "it has not connected yet");
  }

  public long placedByServer() {
    return placedByServer.get();
  }

  public long placedByCapacity() {
    return placed.get() - placedByServer.get();
  }

  /**
   * Waits until the server has answered every heartbeat so far in the partitions that it schedules.
   * Returns false if the time runs out.
   */
  public boolean awaitIdle(long timeoutMs) throws InterruptedException {
    for (Partition partition : partitions.values()) {
      if (partition.isDeciding() && !partition.awaitIdle(timeoutMs)) {
        return false;
      }
    }
    return true;
  }

  /** Returns the lock held while a gang is committed, so that its master gets all or none of it. */
  public Object deliveryLock(ApplicationId app) {
    return deliveryLocks[Math.floorMod(app.getId(), DELIVERY_LOCKS)];
  }

  public void heartbeat(NodeId id) {
    Partition partition = partitionOf(id);
    if (partition != null) {
      partition.heartbeat(id);
    }
  }

  public void asked(ApplicationId app) {
    for (Partition partition : partitions.values()) {
      partition.appChanged(app);
    }
  }

  public void committed(ResourceCommitRequest<?, ?> request) {
    for (ContainerAllocationProposal<?, ?> proposal : request.getContainersToAllocate()) {
      placed.incrementAndGet();
      SchedulerContainer<?, ?> container = proposal.getAllocatedOrReservedContainer();
      Partition host = partitions.get(container.getNodePartition());
      if (host != null && !host.isCurrentThread()) {
        host.nodeChanged(container.getSchedulerNode().getNodeID());
      }
      // A container on lent room meets an ask of another partition than its node's.
      Partition asker = partitions.get(container.getRmContainer().getNodeLabelExpression());
      if (asker != null && !asker.isCurrentThread()) {
        asker.appChanged(container.getSchedulerApplicationAttempt().getApplicationId());
      }
    }
  }

  /** Notes the events that matter at once. The mirror's sweep finds other changes. */
  public void handled(SchedulerEvent event) {
    if (event instanceof NodeAddedSchedulerEvent) {
      nodeChanged(((NodeAddedSchedulerEvent) event).getAddedRMNode().getNodeID());
    } else if (event instanceof NodeRemovedSchedulerEvent) {
      nodeChanged(((NodeRemovedSchedulerEvent) event).getRemovedRMNode().getNodeID());
    } else if (event instanceof NodeLabelsUpdateSchedulerEvent) {
      for (NodeId id : ((NodeLabelsUpdateSchedulerEvent) event).getUpdatedNodeToLabels().keySet()) {
        nodeChanged(id);
      }
    } else if (event instanceof AppAttemptAddedSchedulerEvent) {
      asked(((AppAttemptAddedSchedulerEvent) event).getApplicationAttemptId().getApplicationId());
    } else if (event instanceof AppAttemptRemovedSchedulerEvent) {
      asked(((AppAttemptRemovedSchedulerEvent) event).getApplicationAttemptID().getApplicationId());
    } else if (event instanceof AppRemovedSchedulerEvent) {
      asked(((AppRemovedSchedulerEvent) event).getApplicationID());
    } else if (event.getType() == SchedulerEventType.MARK_CONTAINER_FOR_PREEMPTION) {
      RMContainer container = ((ContainerPreemptEvent) event).getContainer();
      Partition partition = partitionOf(container.getNodeId());
      if (partition != null) {
        partition.markedForPreemption(container);
      }
    }
  }

  /** Logs who schedules a partition and why, if that has changed. */
  void report(String label, String condition) {
    if (!condition.equals(conditions.put(label, condition))) {
      LOG.warn(label.isEmpty() ? condition : "partition " + label + ": " + condition);
    }
  }

  /** Makes a thread whose death is only reported. The RM's own handler would end the process. */
  Thread thread(String label, String name, Runnable work) {
    Thread made = new Thread(work, name);
    made.setDaemon(true);
    made.setUncaughtExceptionHandler(
        (own, fault) ->
            report(label, "Capacity schedules, and yarnwise is off until a restart: " + fault));
    return made;
  }

  private Partition partitionOf(NodeId id) {
    FiCaSchedulerNode node = scheduler.getNode(id);
    return node == null ? null : partitions.get(node.getPartition());
  }

  private void nodeChanged(NodeId id) {
    for (Partition partition : partitions.values()) {
      partition.nodeChanged(id);
    }
    nodeChanges.release();
  }

  private void run() {
    try {
      Set<String> missing = missing();
      if (!missing.isEmpty()) {
        String list = String.join("; ", missing);
        report(Partition.NO_LABEL, "Capacity schedules, since this Hadoop lacks " + list);
        return;
      }
      isLinked = true;
      keepPartitions(new Settings(scheduler.getConfig()));
    } catch (IOException fault) {
      report(Partition.NO_LABEL, "Capacity schedules, since the jar cannot be read: " + fault);
    } catch (InterruptedException stopping) {
      LOG.debug("stopped");
    } finally {
      partitions.values().forEach(Partition::retire);
    }
  }

  private Set<String> missing() throws IOException {
    Set<String> missing = Linkage.missing(MethodHandles.lookup(), "yarnwise.yarn.");
    missing.addAll(Linkage.missing(schedulersLookup, schedulersLookup.lookupClass().getName()));
    // Queues can be loaded only if all that it links to is there.
    if (missing.isEmpty()) {
      missing.addAll(Queues.missing());
    }
    return missing;
  }

  /** Returns when the unlabelled partition has ended, as it does once this RM has been fenced. */
  private void keepPartitions(Settings settings) throws InterruptedException {
    Partition unlabelled = open(Partition.NO_LABEL, settings, null);
    while (unlabelled.isRunning()) {
      nodeChanges.drainPermits();
      Set<String> labels = new HashSet<>();
      labels.add(Partition.NO_LABEL);
      for (FiCaSchedulerNode node : scheduler.getAllNodes()) {
        labels.add(node.getPartition());
      }
      for (String label : partitions.keySet()) {
        if (!labels.remove(label)) {
          partitions.remove(label).retire();
          report(label, "it has no nodes");
        }
      }
      for (String label : labels) {
        open(label, settings, unlabelled);
      }
      Thread.sleep(SHORTEST_PAUSE_MS);
      nodeChanges.tryAcquire(LONGEST_PAUSE_MS, TimeUnit.MILLISECONDS);
    }
  }

  private Partition open(String label, Settings settings, Partition leader) {
    Partition partition = new Partition(this, writeLock.get(), settings, label, leader);
    partitions.put(label, partition);
    partition.start();
    return partition;
  }
}
