package yarnwise.yarn;

import static java.util.Arrays.asList;
import static java.util.Collections.emptyList;
import static org.junit.Assert.assertEquals;
import static yarnwise.lab.MockCluster.CAPACITY;

import org.apache.hadoop.test.LambdaTestUtils;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.junit.Before;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

/** The server schedules where Capacity would on threads of its own, or on many nodes at once. */
@RunWith(Parameterized.class)
public class AsynchronousTest extends PlugInTest {
  private static final String POLICY =
      "org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement."
          + "ResourceUsageMultiNodeLookupPolicy";

  @Parameterized.Parameter(0)
  public boolean isAsynchronous;

  @Parameterized.Parameter(1)
  public boolean isMultiNode;

  @Parameterized.Parameters(name = "asynchronous: {0}, multi-node: {1}")
  public static Object[][] modes() {
    return new Object[][] {{true, false}, {true, true}, {false, true}};
  }

  @Before
  public void chooseMode() {
    conf.setBoolean(CAPACITY + "schedule-asynchronously.enable", isAsynchronous);
    conf.setInt(CAPACITY + "schedule-asynchronously.maximum-threads", 2);
    conf.setBoolean(CAPACITY + "multi-node-placement-enabled", isMultiNode);
    conf.set(CAPACITY + "multi-node-sorting.policy.names", "usage");
    conf.set(CAPACITY + "multi-node-sorting.policy", "usage");
    conf.set(CAPACITY + "multi-node-sorting.policy.usage.class", POLICY);
    conf.setInt(CAPACITY + "multi-node-sorting.policy.usage.sorting-interval.ms", 0);
  }

  @Test
  public void capacityPlacesOnlyWhileTheServerIsDead() throws Exception {
    start(LIVE, 3, 2);
    RMApp app = cluster.submit(details -> details);
    RMApp gang = cluster.submit(details -> details, "yarnwise.gang=4");
    cluster.ask(app, anywhere(3));
    cluster.beatAll();
    cluster.ask(gang, anywhere(4));
    cluster.beatAll();
    // Capacity's threads look at every node many times meanwhile.
    Thread.sleep(300);
    assertEquals("three slots are too few", emptyList(), cluster.ask(gang));
    assertEquals(asList(3L, 0L), placedByServerAndCapacity());

    cluster.ask(gang, anywhere(0));
    server.kill();
    cluster.awaitCondition("Capacity schedules.*");
    // With more asks, Capacity's threads could race to reserve a full node, and leave a slot idle.
    cluster.ask(app, anywhere(1));
    LambdaTestUtils.eventually(
        30_000,
        20,
        () -> {
          cluster.beatAll();
          assertEquals(asList(3L, 1L), placedByServerAndCapacity());
        });

    server.start();
    cluster.awaitCondition(LIVE);
    cluster.ask(app, anywhere(3));
    cluster.beatAll();
    assertEquals(asList(5L, 1L), placedByServerAndCapacity());
  }
}
