package yarnwise.yarn;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.Queue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement.AppPlacementAllocator;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement.LocalityAppPlacementAllocator;
import org.apache.hadoop.yarn.server.scheduler.SchedulerRequestKey;
import yarnwise.v1.Ask;
import yarnwise.v1.Blacklist;
import yarnwise.v1.Event;
import yarnwise.v1.Submission;

/** An application with its asks and its blacklist, as the server last heard of them. */
final class KnownApp {
  /** The most asks of one application, which is below the server's limit of 256. */
  private static final int MOST_ASKS = 200;

  /** An ask's number is its priority shifted by these bits, which tell equal priorities apart. */
  private static final int SERIAL_BITS = 8;

  private static final int LAST_PRIORITY = Integer.MAX_VALUE >> SERIAL_BITS;

  final long id;
  final ApplicationId application;
  final Submission job;

  /** The server has seen all of its containers, and so can learn from its end. */
  final boolean isSeenFromStart;

  int containers;

  /** The number of containers that it has had in this partition, beside its masters. */
  long tasks;

  long waitingSince;
  boolean isRefused;
  boolean wasLimitLogged;

  /** It has an ask that only Capacity understands, or that the server has refused. */
  boolean isLeftToCapacity;

  private final String label;
  private final Map<Integer, KnownAsk> asks = new HashMap<>();
  private List<Integer> blacklist = Collections.emptyList();

  /** The attempt that was last found active, and its queue. It stays active until it moves. */
  private FiCaSchedulerApp activeAttempt;

  private Queue activeIn;

  KnownApp(
      long id, ApplicationId application, Submission job, String label, boolean isSeenFromStart) {
    this.label = label;
    this.id = id;
    this.application = application;
    this.job = job;
    this.isSeenFromStart = isSeenFromStart;
  }

  boolean isActive(FiCaSchedulerApp attempt) {
    Queue queue = attempt.getQueue();
    if (attempt != activeAttempt || queue != activeIn) {
      activeAttempt = Queues.isActive(attempt) ? attempt : null;
      activeIn = queue;
    }
    return attempt == activeAttempt;
  }

  boolean isGang() {
    return job.getStages(0).getGang();
  }

  boolean asksForWholeGang() {
    return isGang()
        && asks.values().stream().mapToLong(KnownAsk::pending).sum() >= job.getStages(0).getTasks();
  }

  boolean isPending() {
    return asks.values().stream().anyMatch(KnownAsk::isPending);
  }

  KnownAsk ask(int number) {
    return asks.get(number);
  }

  void forgetPlaces() {
    for (KnownAsk ask : asks.values()) {
      ask.forgetPlaces();
    }
  }

  void withdrawAsks(Consumer<Event.Builder> out) {
    for (KnownAsk ask : asks.values()) {
      tell(ask.withdraw(), out);
    }
  }

  /** Emits events for the asks that have changed. The caller holds the attempt's lock. */
  void followAsks(FiCaSchedulerApp attempt, Nodes nodes, Sizes sizes, Consumer<Event.Builder> out) {
    if (!isPending()) {
      waitingSince = Time.monotonicNow();
    }
    Map<SchedulerRequestKey, Map<String, ResourceRequest>> wanted = new HashMap<>();
    isLeftToCapacity = isRefused || !collect(attempt, sizes, wanted);
    if (isLeftToCapacity) {
      wanted.clear();
    }
    boolean isForMaster = attempt.isWaitingForAMContainer();
    for (KnownAsk ask : new ArrayList<>(asks.values())) {
      boolean isSameRole = isForMaster != ask.heading.hasStage();
      Map<String, ResourceRequest> requests = isSameRole ? wanted.remove(ask.key) : null;
      if (requests != null) {
        follow(ask, requests, nodes, sizes, out);
      } else {
        tell(ask.clear(nodes), out);
        asks.remove(ask.number);
      }
    }
    for (Map.Entry<SchedulerRequestKey, Map<String, ResourceRequest>> entry : wanted.entrySet()) {
      KnownAsk ask = add(entry.getKey(), isForMaster);
      follow(ask, entry.getValue(), nodes, sizes, out);
    }
    followBlacklist(attempt, nodes, out);
  }

  /**
   * Collects the attempt's asks into `wanted`, except those for another partition. Returns whether
   * the server can serve them all.
   */
  private boolean collect(
      FiCaSchedulerApp attempt,
      Sizes sizes,
      Map<SchedulerRequestKey, Map<String, ResourceRequest>> wanted) {
    for (SchedulerRequestKey key : attempt.getSchedulerKeys()) {
      AppPlacementAllocator<?> allocator = attempt.getAppPlacementAllocator(key);
      if (allocator == null || !allocator.getPrimaryRequestedNodePartition().equals(label)) {
        continue;
      }
      if (allocator.getClass() != LocalityAppPlacementAllocator.class
          || key.getContainerToUpdate() != null) {
        return false;
      }
      ResourceRequest any = allocator.getResourceRequests().get(ResourceRequest.ANY);
      if (any != null && any.getNumContainers() > 0) {
        if (sizes.isForeign(any.getCapability())) {
          return false;
        }
        wanted.put(key, allocator.getResourceRequests());
      }
    }
    return wanted.size() <= MOST_ASKS;
  }

  private KnownAsk add(SchedulerRequestKey key, boolean isForMaster) {
    int number =
        Math.max(0, Math.min(key.getPriority().getPriority(), LAST_PRIORITY - 1)) << SERIAL_BITS;
    while (asks.containsKey(number)) {
      number++;
    }
    Ask.Builder heading = Ask.newBuilder().setApp(id).setPriority(number);
    if (!isForMaster) {
      heading.setStage(Submissions.stage(job, key.getPriority()));
    }
    asks.put(number, new KnownAsk(number, key, heading));
    return asks.get(number);
  }

  private static void follow(
      KnownAsk ask,
      Map<String, ResourceRequest> requests,
      Nodes nodes,
      Sizes sizes,
      Consumer<Event.Builder> out) {
    ResourceRequest any = requests.get(ResourceRequest.ANY);
    tell(ask.update(requests, sizes.ofContainer(any.getCapability()), nodes), out);
  }

  private void followBlacklist(FiCaSchedulerApp attempt, Nodes nodes, Consumer<Event.Builder> out) {
    // Hadoop lists only the master's own blacklist, and not the one kept for a master that failed.
    Set<String> listed = attempt.getBlacklistedNodes();
    boolean isRetry =
        attempt.isWaitingForAMContainer() && attempt.getApplicationAttemptId().getAttemptId() > 1;
    List<Integer> now =
        listed.isEmpty() && !isRetry
            ? Collections.emptyList()
            : nodes.all().stream()
                .filter(known -> Grants.isBlacklisted(attempt, known.node))
                .map(known -> known.id)
                .sorted()
                .collect(Collectors.toList());
    if (!now.equals(blacklist)) {
      blacklist = now;
      out.accept(
          Event.newBuilder().setBlacklisted(Blacklist.newBuilder().setApp(id).addAllNodes(now)));
    }
  }

  private static void tell(Ask ask, Consumer<Event.Builder> out) {
    if (ask != null) {
      out.accept(Event.newBuilder().setAsked(ask));
    }
  }
}
