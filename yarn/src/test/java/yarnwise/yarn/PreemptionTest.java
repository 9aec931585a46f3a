package yarnwise.yarn;

import static java.util.Arrays.asList;
import static java.util.Collections.emptyList;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;
import static org.junit.Assume.assumeFalse;
import static yarnwise.lab.MockCluster.CAPACITY;
import static yarnwise.lab.MockCluster.request;

import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.junit.Before;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;
import yarnwise.lab.MockCluster;

/** Room that Capacity's preemption monitor frees reaches the queue that it was freed for. */
@RunWith(Parameterized.class)
public class PreemptionTest extends PlugInTest {
  private static final String MONITOR = "yarn.resourcemanager.monitor.capacity.preemption.";
  private static final int MOST_ROUNDS = 30;

  @Parameterized.Parameter public boolean isLazy;

  private final List<Container> running = new ArrayList<>();
  private RMApp borrower;
  private int taken;

  @Parameterized.Parameters(name = "lazy: {0}")
  public static Object[] modes() {
    return new Object[] {false, true};
  }

  @Before
  public void twoQueuesAndAMonitor() {
    conf.set(CAPACITY + "root.queues", "etl,adhoc");
    conf.setInt(CAPACITY + "root.etl.capacity", 50);
    conf.setInt(CAPACITY + "root.adhoc.capacity", 50);
    conf.setInt(CAPACITY + "root.adhoc.user-limit-factor", 2);
    conf.setBoolean(CAPACITY + "lazy-preemption-enabled", isLazy);
    conf.setBoolean("yarn.resourcemanager.scheduler.monitor.enable", true);
    // The tests run its rounds themselves, and each round takes one of the 8 slots.
    conf.setInt(MONITOR + "monitoring_interval", 3_600_000);
    conf.setFloat(MONITOR + "total_preemption_per_round", 0.125f);
    conf.setFloat(MONITOR + "natural_termination_factor", 1);
    conf.setInt(MONITOR + "max_wait_before_kill", 0);
  }

  private CapacityScheduler scheduler() {
    return (CapacityScheduler) cluster.rm.getResourceScheduler();
  }

  /** The borrower always wants more, so it takes back any room that is not kept from it. */
  private void startWithBorrower(int nodes) throws Exception {
    start(LIVE, nodes, 8 / nodes);
    borrower = cluster.submit(details -> details.withQueue("adhoc"));
    cluster.ask(borrower, anywhere(100));
    cluster.beatAll();
    launchBorrowersTasks();
    assertEquals(8, running.size());
  }

  private RMApp starvedBehindABorrower(int nodes, String... tags) throws Exception {
    startWithBorrower(nodes);
    return cluster.submit(details -> details.withQueue("etl"), tags);
  }

  private void launchBorrowersTasks() throws Exception {
    for (Container task : cluster.ask(borrower)) {
      running.add(task);
      cluster.launch(task);
    }
  }

  private void runMonitor() throws Exception {
    scheduler()
        .getSchedulingMonitorManager()
        .getAvailableSchedulingMonitor()
        .getSchedulingEditPolicy()
        .editSchedule();
    cluster.settle();
  }

  /** Each node reports, and then stops the tasks that the RM has ended. */
  private void followNodes() throws Exception {
    cluster.beatAll();
    for (Container task : new ArrayList<>(running)) {
      if (scheduler().getRMContainer(task.getId()) == null) {
        running.remove(task);
        taken++;
        cluster.end(task, ContainerExitStatus.KILLED_BY_RESOURCEMANAGER);
      }
    }
    launchBorrowersTasks();
  }

  /** Returns the number of containers that the application got in each round that gave it any. */
  private List<Integer> preemptFor(RMApp starved, int containers) throws Exception {
    List<Integer> grants = new ArrayList<>();
    for (int round = 0, held = 0; round < MOST_ROUNDS && held < containers; round++) {
      runMonitor();
      followNodes();
      int granted = cluster.ask(starved).size();
      if (granted > 0) {
        grants.add(granted);
        held += granted;
      }
    }
    return grants;
  }

  @Test
  public void aStarvedQueueGetsItsGuaranteeAndTheServerGoesOn() throws Exception {
    RMApp starved = starvedBehindABorrower(2);
    cluster.ask(starved, anywhere(4));

    assertEquals(4, preemptFor(starved, 4).stream().mapToInt(Integer::intValue).sum());

    assertEquals(4, taken);
    cluster.end(running.get(0), 0);
    assertEquals(asList(9L, 4L), placedByServerAndCapacity());
  }

  @Test
  public void roomIsKeptUntilALargeAskFitsAlsoUnderAsynchronousScheduling() throws Exception {
    conf.setBoolean(CAPACITY + "schedule-asynchronously.enable", true);
    RMApp starved = starvedBehindABorrower(1);
    cluster.ask(starved, request("*", slots(3), 1));

    assertEquals(asList(1), preemptFor(starved, 1));

    assertEquals("no task was started only to be killed", 3, taken);
    assertEquals(5, running.size());
  }

  @Test
  public void capacitysReservationOnFreedRoomStandsUntilItIsMet() throws Exception {
    assumeFalse("lazy preemption kills nothing until an ask fits", isLazy);
    conf.setFloat(MONITOR + "total_preemption_per_round", 1);
    RMApp starved = starvedBehindABorrower(2);
    // The monitor takes the newest tasks, so this has it free half of each node.
    for (int node : new int[] {0, 0, 1, 1}) {
      endOldestTaskOn(node);
    }
    cluster.ask(starved, request("*", slots(4), 1));
    assertEquals(emptyList(), preemptFor(starved, 1));
    int reserved = isReserved(0) ? 0 : 1;
    assertTrue(isReserved(reserved));

    endOldestTaskOn(reserved);
    endOldestTaskOn(reserved);

    assertEquals(asList(reserved), nodesOf(cluster.ask(starved)));
    assertEquals(4, taken);
  }

  private boolean isReserved(int node) {
    return scheduler().getNode(cluster.nodes.get(node).getNodeId()).getReservedContainer() != null;
  }

  private void endOldestTaskOn(int node) throws Exception {
    Container oldest =
        running.stream().filter(task -> MockCluster.nodeOf(task) == node).findFirst().get();
    running.remove(oldest);
    cluster.end(oldest, 0);
    launchBorrowersTasks();
  }

  @Test
  public void soIsRoomThatAMasterGivesBackWhenAsked() throws Exception {
    conf.setInt(MONITOR + "max_wait_before_kill", 3_600_000);
    RMApp starved = starvedBehindABorrower(1);
    cluster.ask(starved, request("*", slots(2), 1));

    for (int round = 0; round < 2; round++) {
      giveBackOneTask();
    }

    assertEquals(1, cluster.ask(starved).size());
    assertEquals(6, running.size());
  }

  @Test
  public void keptRoomGoesBackToTheServerIfTheAskIsWithdrawn() throws Exception {
    conf.setInt(MONITOR + "max_wait_before_kill", 3_600_000);
    RMApp starved = starvedBehindABorrower(1);
    cluster.ask(starved, request("*", slots(2), 1));
    giveBackOneTask();
    assertEquals(7, running.size());

    cluster.ask(starved, request("*", slots(2), 0));
    followNodes();

    assertEquals(8, running.size());
  }

  private void giveBackOneTask() throws Exception {
    runMonitor();
    List<ContainerId> wanted =
        new ArrayList<>(
            cluster.heartbeat(borrower, emptyList(), emptyList(), null).getContainerPreemptions());
    assertEquals(1, wanted.size());
    cluster.allocate(borrower, emptyList(), wanted, null);
    followNodes();
  }

  @Test
  public void roomFreedWithinAQueueGoesToTheStarvedUser() throws Exception {
    assumeFalse("Capacity kills lazily only for another queue", isLazy);
    conf.setInt(CAPACITY + "root.etl.capacity", 0);
    conf.setInt(CAPACITY + "root.adhoc.capacity", 100);
    conf.setInt(CAPACITY + "root.adhoc.minimum-user-limit-percent", 50);
    conf.setBoolean(MONITOR + "intra-queue-preemption.enabled", true);
    startWithBorrower(1);
    RMApp starved = cluster.submit(details -> details.withQueue("adhoc").withUser("other"));
    cluster.ask(starved, anywhere(2));

    assertEquals(asList(1, 1), preemptFor(starved, 2));

    assertEquals(2, taken);
  }

  @Test
  public void aStarvedGangStillStartsWhole() throws Exception {
    RMApp gang = starvedBehindABorrower(2, "yarnwise.gang=3");
    cluster.ask(gang, anywhere(3));

    assertEquals(asList(3), preemptFor(gang, 3));

    assertEquals(0, cluster.bridge().placedByCapacity());
  }
}
