package yarnwise.lab;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.IntPredicate;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.server.resourcemanager.MockAM;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptState;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;

/**
 * Jobs on a real scheduler in simulated time, with masters that ask and match as MapReduce's does.
 */
final class MockReplay {
  private static final long HEARTBEAT_MS = 1000;
  private static final long MASTER_LAUNCH_MS = 2000;
  private static final long FAIR_UPDATE_MS = 500;

  private interface Action {
    void run() throws Exception;
  }

  private static final class Timer {
    long due;
    long serial;
    Action action;
  }

  private final MockCluster cluster;
  private final PriorityQueue<Timer> timers =
      new PriorityQueue<>(
          Comparator.<Timer>comparingLong(timer -> timer.due)
              .thenComparingLong(timer -> timer.serial));
  private final List<Master> unstarted = new ArrayList<>();
  private long now;
  private long serial;
  private int jobsLeft;

  double meanCompletionSeconds;
  int tasks;
  int localTasks;

  MockReplay(MockCluster cluster, List<MapJob> jobs) throws Exception {
    this.cluster = cluster;
    jobsLeft = jobs.size();
    jobs.forEach(job -> after(job.submittedMs, () -> unstarted.add(new Master(job))));
    for (int node = 0; node < cluster.nodes.size(); node++) {
      int own = node;
      every(HEARTBEAT_MS * node / cluster.nodes.size(), HEARTBEAT_MS, () -> cluster.beat(own));
    }
    if (cluster.rm.getResourceScheduler() instanceof FairScheduler) {
      every(0, FAIR_UPDATE_MS, ((FairScheduler) cluster.rm.getResourceScheduler())::update);
    }
    while (jobsLeft > 0) {
      Timer next = timers.remove();
      now = next.due;
      next.action.run();
      for (Iterator<Master> all = unstarted.iterator(); all.hasNext(); ) {
        if (all.next().launchIfGranted()) {
          all.remove();
        }
      }
    }
    meanCompletionSeconds /= jobs.size();
  }

  private void after(long delayMs, Action action) {
    Timer timer = new Timer();
    timer.due = now + delayMs;
    timer.serial = serial++;
    timer.action = action;
    timers.add(timer);
  }

  private void every(long firstMs, long periodMs, Action action) {
    after(
        firstMs,
        () -> {
          action.run();
          every(periodMs, periodMs, action);
        });
  }

  private final class Master {
    private final MapJob job;
    private final RMApp app;
    private final List<MapJob.Task> waiting;
    private final Map<String, Integer> counts = new TreeMap<>();
    private final Set<String> changed = new TreeSet<>();
    private final List<ContainerId> unneeded = new ArrayList<>();
    private MockAM master;
    private int unfinished;

    Master(MapJob job) throws Exception {
      this.job = job;
      app = cluster.submit(details -> details.withUnmanagedAM(false).withQueue(MapJob.QUEUE));
      waiting = new ArrayList<>(job.tasks);
      unfinished = waiting.size();
      waiting.forEach(task -> count(task, 1));
    }

    boolean launchIfGranted() throws Exception {
      boolean isGranted =
          app.getCurrentAppAttempt().getAppAttemptState() == RMAppAttemptState.ALLOCATED;
      if (isGranted) {
        master = cluster.rm.sendAMLaunched(app.getCurrentAppAttempt().getAppAttemptId());
        master.registerAppAttempt();
        cluster.settle();
        after(MASTER_LAUNCH_MS, this::report);
      }
      return isGranted;
    }

    private void count(MapJob.Task task, int step) {
      Set<String> places = new TreeSet<>(Arrays.asList(ResourceRequest.ANY));
      for (int node : task.replicas) {
        places.addAll(Arrays.asList(MockCluster.host(node), MockCluster.rack(node)));
      }
      places.forEach(place -> counts.merge(place, step, Integer::sum));
      changed.addAll(places);
    }

    private void report() {
      if (unfinished == 0) {
        return;
      }
      List<ResourceRequest> asks = new ArrayList<>();
      changed.forEach(
          place ->
              asks.add(
                  MockCluster.request(
                      place, Resource.newInstance(job.memoryMb, 1), counts.get(place))));
      changed.clear();
      List<Container> granted =
          new ArrayList<>(cluster.allocate(app, asks, new ArrayList<>(unneeded), null));
      unneeded.clear();
      granted.removeIf(
          container -> start(container, node -> node == MockCluster.nodeOf(container)));
      granted.removeIf(
          container ->
              start(
                  container,
                  node ->
                      MockCluster.rack(node)
                          .equals(MockCluster.rack(MockCluster.nodeOf(container)))));
      granted.removeIf(container -> start(container, node -> true));
      granted.forEach(container -> unneeded.add(container.getId()));
      after(HEARTBEAT_MS, this::report);
    }

    /** Returns whether a task has a replica that is near enough. */
    private boolean start(Container container, IntPredicate isNear) {
      for (MapJob.Task task : waiting) {
        if (Arrays.stream(task.replicas).anyMatch(isNear)) {
          waiting.remove(task);
          count(task, -1);
          tasks++;
          localTasks +=
              Arrays.stream(task.replicas).anyMatch(node -> node == MockCluster.nodeOf(container))
                  ? 1
                  : 0;
          after(task.millis, () -> finish(container));
          return true;
        }
      }
      return false;
    }

    private void finish(Container container) throws Exception {
      cluster.end(container, 0);
      if (--unfinished == 0) {
        meanCompletionSeconds += (now - job.submittedMs) / 1000.0;
        jobsLeft--;
        master.unregisterAppAttempt();
        cluster.settle();
        cluster.end(app.getCurrentAppAttempt().getMasterContainer(), 0);
      }
    }
  }
}
