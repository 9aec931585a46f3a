package yarnwise.lab;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Collection;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Timer;
import java.util.TimerTask;
import java.util.TreeMap;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.monitor.capacity.ProportionalCapacityPreemptionPolicy;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ResourceScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;

/** Runs jobs on a real scheduler, and its real preemption, in simulated time. */
final class MockReplay {
  static final long HEARTBEAT_MS = 1000;

  private static final long FAIR_UPDATE_MS = 500;
  private static final long MONITOR_MS = 3000;

  /** A replay that takes this long has deadlocked. */
  private static final long LONGEST_MS = 30_000_000;

  final MockCluster cluster;
  final SimulatedTime time = new SimulatedTime();

  /** These masters wait for their own container. */
  final List<MockMaster> unstarted = new ArrayList<>();

  final Map<String, DoubleSummaryStatistics> secondsByQueue = new TreeMap<>();
  int maps;
  int localMaps;
  int preemptions;

  MockReplay(MockCluster cluster, List<GeneratedJob> jobs, Random random) throws Exception {
    this.cluster = cluster;
    jobs.forEach(
        job -> time.after(job.submittedMs, () -> unstarted.add(new MockMaster(job, this))));
    for (int node = 0; node < cluster.nodes.size(); node++) {
      int own = node;
      time.every(random.nextInt((int) HEARTBEAT_MS), HEARTBEAT_MS, () -> cluster.beat(own));
    }
    ResourceScheduler scheduler = cluster.rm.getResourceScheduler();
    if (scheduler instanceof FairScheduler) {
      drive((FairScheduler) scheduler);
    } else if (cluster
        .rm
        .getConfig()
        .getBoolean(YarnConfiguration.RM_SCHEDULER_ENABLE_MONITORS, false)) {
      drive((CapacityScheduler) scheduler);
    }
    while (secondsByQueue.values().stream().mapToLong(DoubleSummaryStatistics::getCount).sum()
        < jobs.size()) {
      if (time.elapsedMs() > LONGEST_MS) {
        throw new AssertionError("the jobs never finished");
      }
      time.runNext();
      for (MockMaster master : new ArrayList<>(unstarted)) {
        if (master.launchIfGranted()) {
          unstarted.remove(master);
        }
      }
    }
  }

  private void drive(CapacityScheduler scheduler) {
    ProportionalCapacityPreemptionPolicy monitor =
        new ProportionalCapacityPreemptionPolicy(cluster.rm.getRMContext(), scheduler, time);
    time.every(
        0,
        MONITOR_MS,
        () -> {
          monitor.editSchedule();
          cluster.settle();
        });
  }

  /** Fair preempts on a thread of its own, and kills by a timer that no setting can replace. */
  private void drive(FairScheduler scheduler) throws ReflectiveOperationException {
    scheduler.setClock(time);
    Thread preempting = (Thread) field(scheduler, "preemptionThread").get(scheduler);
    if (preempting == null) {
      time.every(0, FAIR_UPDATE_MS, scheduler::update);
      return;
    }
    Timer simulated =
        new Timer(true) {
          @Override
          public void schedule(TimerTask kill, long delayMs) {
            time.after(delayMs, kill::run);
          }
        };
    field(preempting, "preemptionTimer").set(preempting, simulated);
    Object context = field(scheduler, "context").get(scheduler);
    Object starved = field(context, "starvedApps").get(context);
    Collection<?> unprocessed = (Collection<?>) field(starved, "appsToProcess").get(starved);
    time.every(
        0,
        FAIR_UPDATE_MS,
        () -> {
          scheduler.update();
          for (int tries = 0; tries < 10_000; tries++) {
            if (unprocessed.isEmpty() && preempting.getState() == Thread.State.WAITING) {
              return;
            }
            Thread.sleep(1);
          }
          throw new AssertionError("Fair's preemption never came to rest");
        });
  }

  private static Field field(Object owner, String name) throws NoSuchFieldException {
    Field field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
