package yarnwise.yarn;

import static java.util.Arrays.asList;
import static java.util.Collections.emptyList;
import static java.util.Collections.emptySet;
import static java.util.Collections.singleton;
import static java.util.Collections.singletonMap;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;
import static yarnwise.lab.MockCluster.CAPACITY;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.hadoop.test.LambdaTestUtils;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.NodeLabel;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.server.resourcemanager.MockAM;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.RMNodeLabelsManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.junit.Before;
import org.junit.Test;
import yarnwise.lab.MockCluster;

/**
 * The server schedules each partition by its own rules. Node 0 has no label, and node 1 has one.
 */
public class LabelsTest extends PlugInTest {
  private static final String SSD = "ssd";
  private static final String ON_SSD = ".accessible-node-labels.ssd.";

  @Before
  public void twoQueuesWithOtherSharesOfTheLabel() {
    conf.setBoolean("yarn.node-labels.enabled", true);
    conf.set(CAPACITY + "root.queues", "etl,adhoc");
    conf.setInt(CAPACITY + "root.etl.capacity", 25);
    conf.setInt(CAPACITY + "root.adhoc.capacity", 75);
    conf.setInt(CAPACITY + "root" + ON_SSD + "capacity", 100);
    conf.setInt(CAPACITY + "root.etl" + ON_SSD + "capacity", 75);
    conf.setInt(CAPACITY + "root.adhoc" + ON_SSD + "capacity", 25);
    conf.setInt(CAPACITY + "root.etl.user-limit-factor", 10);
    conf.setInt(CAPACITY + "root.adhoc.user-limit-factor", 10);
  }

  private RMNodeLabelsManager labels() {
    return cluster.rm.getRMContext().getNodeLabelManager();
  }

  private void startWithLabel(boolean isExclusive, String condition) throws Exception {
    start(LIVE, 2, 4);
    labels().addToCluserNodeLabels(singleton(NodeLabel.newInstance(SSD, isExclusive)));
    relabel(1, singleton(SSD));
    cluster.awaitCondition(SSD, condition);
  }

  private void relabel(int node, Set<String> names) throws Exception {
    labels()
        .replaceLabelsOnNode(singletonMap(NodeId.newInstance(MockCluster.host(node), 0), names));
    cluster.settle();
  }

  private static ResourceRequest onSsd(ResourceRequest ask) {
    ask.setNodeLabelExpression(SSD);
    return ask;
  }

  private RMApp asking(String queue, ResourceRequest ask, String... tags) throws Exception {
    RMApp app = cluster.submit(details -> details.withQueue(queue), tags);
    cluster.ask(app, ask);
    return app;
  }

  private MockAM launchMaster(RMApp app) throws Exception {
    cluster.beatAll();
    MockAM master = cluster.rm.sendAMLaunched(app.getCurrentAppAttempt().getAppAttemptId());
    master.registerAppAttempt();
    return master;
  }

  private void awaitContainersByStream(String expected) throws Exception {
    LambdaTestUtils.eventually(
        30_000,
        100,
        () -> {
          Map<String, Integer> containers = new TreeMap<>();
          for (JsonNode stream : server.ask("status").get("clusters")) {
            containers.put(stream.get("name").asText(), stream.get("containers").asInt());
          }
          assertEquals(expected, containers.toString());
        });
  }

  @Test
  public void eachPartitionIsSharedByItsOwnCapacities() throws Exception {
    startWithLabel(true, LIVE);
    RMApp adhocOnSsd = asking("adhoc", onSsd(anywhere(8)));
    RMApp etlOnSsd = asking("etl", onSsd(anywhere(8)));
    RMApp etl = asking("etl", anywhere(8));
    RMApp adhoc = asking("adhoc", anywhere(8));

    cluster.beatAll();

    assertEquals(asList(1, 1, 1), nodesOf(cluster.ask(etlOnSsd)));
    assertEquals(asList(1), nodesOf(cluster.ask(adhocOnSsd)));
    assertEquals(asList(0), nodesOf(cluster.ask(etl)));
    assertEquals(asList(0, 0, 0), nodesOf(cluster.ask(adhoc)));
    assertEquals(asList(8L, 0L), placedByServerAndCapacity());
  }

  @Test
  public void aQueueStopsAtItsMaximumInThePartitionAndExclusiveRoomStaysIdle() throws Exception {
    conf.setInt(CAPACITY + "root.adhoc" + ON_SSD + "maximum-capacity", 50);
    startWithLabel(true, LIVE);
    RMApp picky = asking("adhoc", onSsd(anywhere(8)));
    RMApp plain = asking("adhoc", anywhere(8));

    for (int round = 0; round < 4; round++) {
      cluster.beatAll();
    }

    assertEquals(asList(1, 1), nodesOf(cluster.ask(picky)));
    assertEquals(asList(0, 0, 0, 0), nodesOf(cluster.ask(plain)));
    assertEquals(asList(6L, 0L), placedByServerAndCapacity());
  }

  /** Such an ask is left over from before the queue lost its access. */
  @Test
  public void aQueueWithoutAccessGetsNothingThere() throws Exception {
    startWithLabel(true, LIVE);
    RMApp barred = asking("adhoc", onSsd(anywhere(2)));
    RMApp allowed = asking("etl", onSsd(anywhere(2)));
    conf.set(CAPACITY + "root.adhoc.accessible-node-labels", " ");
    cluster.rm.getResourceScheduler().reinitialize(conf, cluster.rm.getRMContext());

    cluster.beatAll();

    assertEquals(emptyList(), cluster.ask(barred));
    assertEquals(asList(1, 1), nodesOf(cluster.ask(allowed)));
  }

  @Test
  public void aQueuesDefaultLabelHoldsForItsMastersAndTasks() throws Exception {
    conf.set(CAPACITY + "root.etl.default-node-label-expression", SSD);
    startWithLabel(true, LIVE);
    RMApp app = cluster.submit(details -> details.withQueue("etl").withUnmanagedAM(false));
    launchMaster(app).allocate(asList(anywhere(2)), emptyList());

    cluster.beatAll();

    assertEquals(1, MockCluster.nodeOf(app.getCurrentAppAttempt().getMasterContainer()));
    assertEquals(asList(1, 1), nodesOf(cluster.ask(app)));
    assertEquals(asList(3L, 0L), placedByServerAndCapacity());
  }

  @Test
  public void aJobIsLearnedWhereItsTasksRanAndNotWhereItsMasterDid() throws Exception {
    startWithLabel(true, LIVE);
    RMApp app = cluster.submit(details -> details.withQueue("etl").withUnmanagedAM(false));
    MockAM master = launchMaster(app);
    cluster.ask(app, onSsd(MockCluster.request("*", slots(2), 2)));
    cluster.beatAll();
    List<Container> tasks = cluster.ask(app);
    assertEquals(asList(1, 1), nodesOf(tasks));
    awaitContainersByStream("{default=1, default/ssd=2}");
    cluster.end(tasks.get(0), 0);

    // The last task outlasts the master, so the master's partition is the first to see the end.
    cluster.launch(tasks.get(1));
    master.unregisterAppAttempt();
    cluster.settle();
    cluster.end(app.getCurrentAppAttempt().getMasterContainer(), 0);
    awaitContainersByStream("{default=0, default/ssd=1}");
    cluster.end(tasks.get(1), 0);

    LambdaTestUtils.eventually(
        30_000, 100, () -> assertEquals(1, server.ask("status").get("jobs_learned").asInt()));
    JsonNode quotas = server.ask("quotas").get("quotas");
    JsonNode stage = quotas.get(quotas.size() - 1);
    assertEquals(2048, stage.get("memory_mb").asInt());
    assertTrue(stage.toString(), stage.get("work_seconds").asDouble() > 0);
  }

  @Test
  public void aRelabelledNodeMovesWithItsContainers() throws Exception {
    startWithLabel(true, LIVE);
    RMApp picky = asking("etl", onSsd(anywhere(1)));
    cluster.beatAll();
    assertEquals(asList(1), nodesOf(cluster.ask(picky)));
    cluster.ask(picky, onSsd(anywhere(1)));
    RMApp plain = asking("adhoc", anywhere(8));

    relabel(1, emptySet());
    cluster.beatAll();

    assertEquals(emptyList(), cluster.ask(picky));
    assertEquals(asList(0, 0, 0, 0, 1, 1, 1), nodesOf(cluster.ask(plain)));
    awaitContainersByStream("{default=8}");

    relabel(0, singleton(SSD));

    awaitContainersByStream("{default=4, default/ssd=4}");
    assertEquals(0, cluster.bridge().placedByCapacity());
  }

  @Test
  public void idleRoomIsLentButNeverToPartOfAGang() throws Exception {
    startWithLabel(false, LIVE);
    RMApp gang = asking("adhoc", anywhere(5), "yarnwise.gang=5");
    RMApp plain = asking("adhoc", anywhere(8));
    RMApp picky = asking("etl", onSsd(anywhere(1)));

    // Capacity lends to an ask once it has passed over as many nodes as the cluster has.
    for (int round = 0; round < 4; round++) {
      cluster.beat(1);
    }

    assertEquals(asList(1), nodesOf(cluster.ask(picky)));
    assertEquals(asList(1, 1, 1), nodesOf(cluster.ask(plain)));
    assertEquals(emptyList(), cluster.ask(gang));
    awaitContainersByStream("{default=0, default/ssd=4}");
  }

  @Test
  public void roomThatALabelledGangWaitsForIsNotLent() throws Exception {
    startWithLabel(false, LIVE);
    asking("etl", onSsd(anywhere(2)));
    cluster.beat(1);
    asking("etl", onSsd(anywhere(3)), "yarnwise.gang=3");
    RMApp plain = asking("adhoc", anywhere(8));

    for (int round = 0; round < 4; round++) {
      cluster.beat(1);
    }

    assertEquals(emptyList(), cluster.ask(plain));
    assertEquals(asList(2L, 0L), placedByServerAndCapacity());
  }

  @Test
  public void aPartitionThatTheServerRefusesIsLeftToCapacity() throws Exception {
    server.kill();
    server.configure("[limits]\nstreams = 1");
    server.start();
    startWithLabel(true, "Capacity schedules.*limits.streams.*");
    RMApp picky = asking("etl", onSsd(anywhere(1)));
    RMApp plain = asking("adhoc", anywhere(2));

    cluster.beatAll();

    assertEquals(asList(1), nodesOf(cluster.ask(picky)));
    assertEquals(asList(0, 0), nodesOf(cluster.ask(plain)));
    assertEquals(asList(2L, 1L), placedByServerAndCapacity());
  }
}
