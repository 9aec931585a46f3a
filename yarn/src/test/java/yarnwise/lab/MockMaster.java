package yarnwise.lab;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.IntPredicate;
import org.apache.hadoop.mapreduce.v2.app.rm.ResourceCalculatorUtils;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.server.resourcemanager.MockAM;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptState;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.Allocation;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ContainerUpdates;
import org.apache.hadoop.yarn.util.resource.Resources;
import yarnwise.lab.GeneratedJob.Task;

/**
 * A job's application master in a replay. It follows MapReduce's rules, with their default
 * settings: it matches containers to maps by locality, ramps reduces up within the scheduler's
 * headroom, and gives reduces up when its maps starve.
 */
final class MockMaster {
  private static final long LAUNCH_MS = 2000;
  private static final double SLOW_START = 0.05;
  private static final double MOST_FOR_REDUCES = 0.5;
  private static final double MOST_PREEMPTED = 0.5;
  private static final long LONGEST_STARVATION_MS = 300_000;
  private static final Priority REDUCE = Priority.newInstance(10);

  private final GeneratedJob job;
  private final MockReplay replay;
  private final MockCluster cluster;
  private final RMApp app;
  private final List<Task> waitingMaps = new ArrayList<>();
  private final List<Task> waitingReduces;
  private final Map<Container, Task> runningMaps = new LinkedHashMap<>();
  private final Map<Container, Task> runningReduces = new LinkedHashMap<>();
  private final Map<String, Integer> counts = new TreeMap<>();
  private final Set<String> changed = new TreeSet<>();
  private final List<ContainerId> unneeded = new ArrayList<>();
  private MockAM master;
  private ApplicationAttemptId attempt;
  private int finishedMaps;
  private int unfinished;
  private int askedReduces;
  private int sentReduces;
  private long startedMs;

  MockMaster(GeneratedJob job, MockReplay replay) throws Exception {
    this.job = job;
    this.replay = replay;
    cluster = replay.cluster;
    app =
        cluster.submit(
            details -> details.withUnmanagedAM(false).withUser(job.user).withQueue(job.queue));
    job.maps.forEach(this::queueMap);
    waitingReduces = new ArrayList<>(job.reduces);
    unfinished = job.maps.size() + job.reduces.size();
  }

  boolean launchIfGranted() throws Exception {
    boolean isGranted =
        app.getCurrentAppAttempt().getAppAttemptState() == RMAppAttemptState.ALLOCATED;
    if (isGranted) {
      attempt = app.getCurrentAppAttempt().getAppAttemptId();
      master = cluster.rm.sendAMLaunched(attempt);
      master.registerAppAttempt();
      cluster.settle();
      startedMs = replay.time.elapsedMs();
      replay.time.after(LAUNCH_MS, this::report);
    }
    return isGranted;
  }

  private void queueMap(Task task) {
    waitingMaps.add(task);
    countPlaces(task, 1);
  }

  private void countPlaces(Task task, int step) {
    Set<String> places = new TreeSet<>(Arrays.asList(ResourceRequest.ANY));
    for (int node : task.replicas) {
      places.addAll(Arrays.asList(MockCluster.host(node), MockCluster.rack(node)));
    }
    places.forEach(place -> counts.merge(place, step, Integer::sum));
    changed.addAll(places);
  }

  private void report() throws InterruptedException {
    if (unfinished == 0) {
      return;
    }
    cluster.settle();
    requeuePreempted();
    if (!isAlive(app.getRMAppAttempt(attempt).getMasterContainer())) {
      // The next attempt keeps the finished tasks, and asks anew for the rest.
      changed.addAll(counts.keySet());
      unneeded.clear();
      askedReduces = 0;
      sentReduces = 0;
      replay.unstarted.add(this);
      return;
    }
    Allocation reply =
        cluster
            .rm
            .getResourceScheduler()
            .allocate(
                attempt,
                asks(),
                null,
                new ArrayList<>(unneeded),
                null,
                null,
                new ContainerUpdates());
    unneeded.clear();
    assign(new ArrayList<>(reply.getContainers()));
    scheduleReduces(reply.getResourceLimit());
    replay.time.after(MockReplay.HEARTBEAT_MS, this::report);
  }

  private boolean isAlive(Container container) {
    return container != null
        && cluster.rm.getResourceScheduler().getRMContainer(container.getId()) != null;
  }

  private void requeuePreempted() {
    for (Container container : new ArrayList<>(runningMaps.keySet())) {
      if (!isAlive(container)) {
        replay.preemptions++;
        queueMap(runningMaps.remove(container));
      }
    }
    for (Container container : new ArrayList<>(runningReduces.keySet())) {
      if (!isAlive(container)) {
        replay.preemptions++;
        waitingReduces.add(runningReduces.remove(container));
      }
    }
  }

  private List<ResourceRequest> asks() {
    List<ResourceRequest> asks = new ArrayList<>();
    changed.forEach(
        place ->
            asks.add(
                MockCluster.request(place, Resource.newInstance(job.mapMb, 1), counts.get(place))));
    changed.clear();
    if (askedReduces != sentReduces) {
      Resource size = Resource.newInstance(job.reduceMb, 1);
      asks.add(ResourceRequest.newInstance(REDUCE, ResourceRequest.ANY, size, askedReduces));
      sentReduces = askedReduces;
    }
    return asks;
  }

  private void assign(List<Container> granted) {
    granted.removeIf(container -> container.getPriority().equals(REDUCE) && startReduce(container));
    granted.removeIf(
        container -> startMap(container, node -> node == MockCluster.nodeOf(container)));
    granted.removeIf(container -> startMap(container, node -> isOnRack(container, node)));
    granted.removeIf(container -> startMap(container, node -> true));
    granted.forEach(container -> unneeded.add(container.getId()));
  }

  private static boolean isOnRack(Container container, int node) {
    return MockCluster.rack(node).equals(MockCluster.rack(MockCluster.nodeOf(container)));
  }

  /** Returns whether a map has a replica that is near enough. */
  private boolean startMap(Container container, IntPredicate isNear) {
    Task task =
        waitingMaps.stream()
            .filter(map -> Arrays.stream(map.replicas).anyMatch(isNear))
            .findFirst()
            .orElse(null);
    if (task == null || container.getPriority().equals(REDUCE)) {
      return false;
    }
    waitingMaps.remove(task);
    countPlaces(task, -1);
    runningMaps.put(container, task);
    replay.time.after(task.millis, () -> finish(container, runningMaps));
    return true;
  }

  private boolean startReduce(Container container) {
    if (askedReduces == 0) {
      return false;
    }
    askedReduces--;
    // The scheduler has counted this one off too.
    sentReduces--;
    runningReduces.put(container, waitingReduces.remove(0));
    if (finishedMaps == job.maps.size()) {
      timeReduce(container);
    }
    return true;
  }

  private void timeReduce(Container container) {
    replay.time.after(
        runningReduces.get(container).millis, () -> finish(container, runningReduces));
  }

  private void scheduleReduces(Resource headroom) {
    Resource map = Resource.newInstance(job.mapMb, 1);
    Resource reduce = Resource.newInstance(job.reduceMb, 1);
    Resource held =
        Resources.add(
            Resources.multiply(map, runningMaps.size()),
            Resources.multiply(reduce, runningReduces.size()));
    Resource room = Resources.add(headroom, held);
    boolean lacksRoom =
        count(map, Resources.subtract(headroom, Resources.multiply(reduce, askedReduces))) < 1;
    boolean isOverdue = replay.time.elapsedMs() - startedMs > LONGEST_STARVATION_MS;
    if (runningMaps.isEmpty() && !waitingMaps.isEmpty() && (lacksRoom || isOverdue)) {
      int forAllMaps = covering(Resources.multiply(map, waitingMaps.size()), reduce);
      int most =
          Math.max(
              covering(map, reduce), covering(Resources.multiply(room, MOST_PREEMPTED), reduce));
      giveUpReduces(Math.min(most, forAllMaps));
    } else if (finishedMaps >= Math.ceil(SLOW_START * job.maps.size())) {
      Resource due =
          Resources.multiply(
              room, Math.min(MOST_FOR_REDUCES, (double) finishedMaps / job.maps.size()));
      Resource leftByMaps =
          Resources.subtract(
              room, Resources.multiply(map, runningMaps.size() + waitingMaps.size()));
      int allowed = Math.max(count(reduce, due), count(reduce, leftByMaps)) - runningReduces.size();
      askedReduces =
          waitingMaps.isEmpty()
              ? waitingReduces.size()
              : Math.max(0, Math.min(allowed, waitingReduces.size()));
    }
  }

  private int count(Resource size, Resource room) {
    return ResourceCalculatorUtils.computeAvailableContainers(
        room, size, cluster.rm.getResourceScheduler().getSchedulingResourceTypes());
  }

  private int covering(Resource amount, Resource size) {
    return ResourceCalculatorUtils.divideAndCeilContainers(
        amount, size, cluster.rm.getResourceScheduler().getSchedulingResourceTypes());
  }

  /** Those that started last have copied least, and go first. */
  private void giveUpReduces(int count) {
    askedReduces = 0;
    List<Container> running = new ArrayList<>(runningReduces.keySet());
    for (Container container :
        running.subList(Math.max(0, running.size() - count), running.size())) {
      unneeded.add(container.getId());
      waitingReduces.add(runningReduces.remove(container));
      replay.preemptions++;
    }
  }

  private void finish(Container container, Map<Container, Task> running) throws Exception {
    if (!running.containsKey(container) || !isAlive(container)) {
      return;
    }
    Task task = running.remove(container);
    cluster.end(container, 0);
    if (running == runningMaps) {
      replay.maps++;
      replay.localMaps +=
          Arrays.stream(task.replicas).anyMatch(node -> node == MockCluster.nodeOf(container))
              ? 1
              : 0;
      if (++finishedMaps == job.maps.size()) {
        runningReduces.keySet().forEach(this::timeReduce);
      }
    }
    if (--unfinished == 0) {
      double seconds = (replay.time.elapsedMs() - job.submittedMs) / 1000.0;
      replay
          .secondsByQueue
          .computeIfAbsent(job.queue, queue -> new DoubleSummaryStatistics())
          .accept(seconds);
      master.unregisterAppAttempt();
      cluster.settle();
      cluster.end(app.getCurrentAppAttempt().getMasterContainer(), 0);
    }
  }
}
