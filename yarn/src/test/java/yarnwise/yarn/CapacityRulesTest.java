package yarnwise.yarn;

import static java.util.Arrays.asList;
import static java.util.Collections.emptyList;
import static java.util.Collections.singleton;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertNull;
import static yarnwise.lab.MockCluster.CAPACITY;

import java.util.List;
import org.apache.hadoop.test.LambdaTestUtils;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.ExecutionTypeRequest;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.ResourceSizing;
import org.apache.hadoop.yarn.api.records.SchedulingRequest;
import org.apache.hadoop.yarn.api.resource.PlacementConstraints;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ContainerUpdates;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;
import org.junit.Before;
import org.junit.Test;
import yarnwise.lab.MockCluster;

/** The administrator's rules stay in force while the server schedules. */
public class CapacityRulesTest extends PlugInTest {
  @Before
  public void twoQueues() {
    conf.set(CAPACITY + "root.queues", "etl,adhoc");
    conf.setInt(CAPACITY + "root.etl.capacity", 25);
    conf.setInt(CAPACITY + "root.adhoc.capacity", 75);
  }

  private RMApp asking(String queue, int containers, String... tags) throws Exception {
    RMApp app = cluster.submit(details -> details.withQueue(queue), tags);
    cluster.ask(app, anywhere(containers));
    return app;
  }

  @Test
  public void aQueueStopsAtItsMaximum() throws Exception {
    conf.setInt(CAPACITY + "root.etl.maximum-capacity", 50);
    conf.setInt(CAPACITY + "root.etl.user-limit-factor", 10);
    start(LIVE, 5, 2);
    RMApp app = asking("etl", 10);

    cluster.beatAll();

    assertEquals(5, cluster.ask(app).size());
    assertEquals(5, cluster.bridge().placedByServer());
  }

  @Test
  public void anOpportunisticContainerTakesNoRoom() throws Exception {
    start(LIVE, 1, 2);
    RMApp app = asking("adhoc", 0);
    Container spare =
        Container.newInstance(
            ContainerId.newContainerId(app.getCurrentAppAttempt().getAppAttemptId(), 1000),
            cluster.nodes.get(0).getNodeId(),
            "",
            slots(2),
            Priority.newInstance(1),
            null,
            ExecutionType.OPPORTUNISTIC);
    SchedulerUtils.createOpportunisticRmContainer(cluster.rm.getRMContext(), spare, false);
    cluster.ask(app, anywhere(2));

    cluster.beat(0);

    assertEquals(2, cluster.bridge().placedByServer());
  }

  @Test
  public void aUserStopsAtTheLimitAndTheRoomGoesToOthersAtOnce() throws Exception {
    start(LIVE, 1, 8);
    RMApp limited = asking("etl", 8);
    cluster.beat(0);
    List<Container> held = cluster.ask(limited);
    RMApp other = asking("adhoc", 8);

    cluster.beat(0);

    assertEquals("its guarantee, and one more", 3, held.size());
    assertEquals(5, cluster.ask(other).size());
    assertEquals(0, cluster.bridge().placedByCapacity());
  }

  @Test
  public void aGangBeyondItsUsersLimitHoldsNothing() throws Exception {
    start(LIVE, 4, 2);
    RMApp gang = asking("etl", 6, "yarnwise.gang=6");
    RMApp other = asking("adhoc", 6);

    cluster.beatAll();

    assertEquals(emptyList(), cluster.ask(gang));
    assertEquals(6, cluster.ask(other).size());
    assertEquals(0, cluster.bridge().placedByCapacity());
  }

  @Test
  public void aMasterWaitsWhileCapacityKeepsItsApplicationPending() throws Exception {
    conf.setFloat(CAPACITY + "maximum-am-resource-percent", 0.01f);
    start(LIVE, 4, 4);
    RMApp first = cluster.submit(details -> details.withUnmanagedAM(false).withQueue("adhoc"));
    RMApp second = cluster.submit(details -> details.withUnmanagedAM(false).withQueue("adhoc"));
    cluster.beatAll();
    assertNotNull(first.getCurrentAppAttempt().getMasterContainer());
    assertNull(second.getCurrentAppAttempt().getMasterContainer());

    cluster.rm.killApp(first.getApplicationId());

    LambdaTestUtils.eventually(
        30_000,
        100,
        () -> {
          cluster.beatAll();
          assertNotNull(second.getCurrentAppAttempt().getMasterContainer());
        });
    assertEquals(2, cluster.bridge().placedByServer());
  }

  @Test
  public void anAskForAResourceThatTheServerDoesNotKnowIsServedByCapacity() throws Exception {
    conf.set("yarn.resource-types", "yarn.io/gpu");
    start(LIVE, 1, 4);
    ResourceRequest ask = anywhere(2);
    ask.getCapability().setResourceValue("yarn.io/gpu", 1);
    cluster.addNodes(1, ask.getCapability());
    RMApp app = cluster.submit(details -> details.withQueue("adhoc"));
    cluster.ask(app, ask);

    cluster.beatAll();

    assertEquals(asList(1), nodesOf(cluster.ask(app)));
    assertEquals(1, cluster.bridge().placedByCapacity());
  }

  @Test
  public void aGangBeyondItsShareAmongUsersHoldsNothing() throws Exception {
    conf.setInt(CAPACITY + "root.adhoc.minimum-user-limit-percent", 25);
    start(LIVE, 4, 2);
    RMApp other = cluster.submit(details -> details.withQueue("adhoc").withUser("other"));
    cluster.ask(other, MockCluster.request(ResourceRequest.ANY, slots(2), 100));
    cluster.allocate(
        other, emptyList(), emptyList(), asList("/rack0", "/rack1", "/rack2", "/rack3"));
    RMApp gang = asking("adhoc", 6, "yarnwise.gang=6");

    cluster.beatAll();

    assertEquals(emptyList(), cluster.ask(gang));
    assertEquals("none was granted and taken back", 0, cluster.bridge().placedByCapacity());
  }

  @Test
  public void aPlacementConstraintIsKeptAndItsQueueGetsItsGuaranteeFirst() throws Exception {
    conf.set("yarn.resourcemanager.placement-constraints.handler", "scheduler");
    conf.setInt(CAPACITY + "root.adhoc.user-limit-factor", 10);
    start(LIVE, 2, 4);
    RMApp spread = cluster.submit(details -> details.withQueue("etl"));
    SchedulingRequest apart =
        SchedulingRequest.newInstance(
            1,
            Priority.newInstance(20),
            ExecutionTypeRequest.newInstance(),
            singleton("worker"),
            ResourceSizing.newInstance(2, slots(1)),
            PlacementConstraints.targetNotIn(
                    PlacementConstraints.NODE,
                    PlacementConstraints.PlacementTargets.allocationTag("worker"))
                .build());
    cluster
        .rm
        .getResourceScheduler()
        .allocate(
            spread.getCurrentAppAttempt().getAppAttemptId(),
            emptyList(),
            asList(apart),
            emptyList(),
            null,
            null,
            new ContainerUpdates());
    cluster.beat(0);
    RMApp greedy = asking("adhoc", 8);

    cluster.beat(1);
    cluster.beat(0);

    assertEquals(asList(0, 1), nodesOf(cluster.ask(spread)));
    assertEquals(6, cluster.ask(greedy).size());
  }
}
