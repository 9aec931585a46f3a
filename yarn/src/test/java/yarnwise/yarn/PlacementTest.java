package yarnwise.yarn;

import static java.util.Arrays.asList;
import static java.util.Collections.emptyList;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;
import static yarnwise.lab.MockCluster.host;
import static yarnwise.lab.MockCluster.rack;
import static yarnwise.lab.MockCluster.request;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import org.apache.hadoop.test.LambdaTestUtils;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.server.resourcemanager.MockAM;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.junit.Test;
import yarnwise.lab.MockCluster;

/** What the server's policy does on a real ResourceManager. */
public class PlacementTest extends PlugInTest {
  private static Resource withFpgas(Resource size, int fpgas) {
    size.setResourceValue("yarn.io/fpga", fpgas);
    return size;
  }

  @Test
  public void aTaskGoesToItsDataWhicheverNodeReports() throws Exception {
    start(LIVE, 8, 4);
    RMApp app = cluster.submit(details -> details);
    cluster.ask(app, request(host(5), slots(1), 1), request(rack(5), slots(1), 1), anywhere(1));

    cluster.beat(0);

    assertEquals(asList(5), nodesOf(cluster.ask(app)));
    assertEquals(1, cluster.bridge().placedByServer());
  }

  @Test
  public void anAskThatMayNotRelaxWaitsForItsNode() throws Exception {
    start(LIVE, 8, 1);
    RMApp app = cluster.submit(details -> details);
    ResourceRequest[] asks = {
      request(host(1), slots(1), 2), request(rack(1), slots(1), 2), anywhere(2)
    };
    asks[1].setRelaxLocality(false);
    asks[2].setRelaxLocality(false);
    cluster.ask(app, asks);

    cluster.beatAll();
    List<Container> first = cluster.ask(app);
    cluster.end(first.get(0), 0);

    assertEquals(asList(1), nodesOf(first));
    assertEquals(asList(1), nodesOf(cluster.ask(app)));
  }

  @Test
  public void blacklistedHostsAndRacksGetNothing() throws Exception {
    start(LIVE, 6, 1);
    RMApp app = cluster.submit(details -> details);
    cluster.allocate(app, asList(anywhere(6)), emptyList(), asList(host(2), rack(1)));

    cluster.beatAll();

    assertEquals(asList(0, 3, 4), nodesOf(cluster.ask(app)));
    assertEquals(3, cluster.bridge().placedByServer());
  }

  @Test
  public void anAcceleratedTaskGoesToTheDeviceThatHoldsItsBitstream() throws Exception {
    conf.set("yarn.resource-types", "yarn.io/fpga");
    start(LIVE, 2, 4);
    cluster.addNodes(2, withFpgas(slots(4), 1));
    Resource task = withFpgas(slots(1), 1);
    String[] bitstreams = {"zip", "aes"};
    Container[] earlier = new Container[2];
    for (int at = 0; at < 2; at++) {
      RMApp app = cluster.submit(details -> details, "yarnwise.bitstream=" + bitstreams[at]);
      cluster.ask(app, request("*", task, 1));
      cluster.beatAll();
      earlier[at] = cluster.ask(app).get(0);
    }
    assertEquals(asList(2, 3), nodesOf(asList(earlier)));
    cluster.end(earlier[0], 0);
    cluster.end(earlier[1], 0);

    RMApp later = cluster.submit(details -> details, "yarnwise.bitstream=aes");
    cluster.ask(later, request("*", task, 1));
    cluster.beat(MockCluster.nodeOf(earlier[0]));

    assertEquals(nodesOf(asList(earlier[1])), nodesOf(cluster.ask(later)));
  }

  @Test
  public void ofTwoGangsOneRunsWholeAndTheOtherHoldsNothing() throws Exception {
    start(LIVE, 6, 1);
    RMApp first = cluster.submit(details -> details, "yarnwise.gang=4");
    RMApp second = cluster.submit(details -> details, "yarnwise.gang=4");
    cluster.ask(first, anywhere(4));
    cluster.ask(second, anywhere(4));

    cluster.beatAll();
    List<Container> members = cluster.ask(first);
    assertEquals(4, members.size());
    cluster.end(members.get(0), 0);
    assertEquals(emptyList(), cluster.ask(second));

    for (Container member : members.subList(1, 4)) {
      cluster.end(member, 0);
    }
    LambdaTestUtils.eventually(
        30_000,
        100,
        () -> {
          cluster.beatAll();
          assertEquals(4, cluster.ask(second).size());
        });
    assertEquals(8, cluster.bridge().placedByServer());
  }

  @Test
  public void aGangThatHasBegunGetsSingleContainersEvenAfterAReplay() throws Exception {
    start(LIVE, 2, 2);
    RMApp app = cluster.submit(details -> details, "yarnwise.gang=4");
    cluster.ask(app, anywhere(4));
    cluster.beat(0);
    for (boolean isReplayed : new boolean[] {false, true}) {
      for (Container member : cluster.ask(app)) {
        cluster.end(member, 1);
      }
      if (isReplayed) {
        server.kill();
        cluster.awaitCondition("Capacity schedules.*");
        server.start();
        cluster.awaitCondition(LIVE);
      }
      cluster.ask(app, anywhere(1));
      cluster.beatAll();
    }
    assertEquals(6, cluster.bridge().placedByServer());
  }

  @Test
  public void aJobThatOnlyTheResourceManagerSeesIsLearnedFromItsEnd() throws Exception {
    start(LIVE, 2, 4);
    RMApp app = cluster.submit(details -> details.withUnmanagedAM(false).withAppType("MAPREDUCE"));
    cluster.beat(0);
    MockAM master = cluster.rm.sendAMLaunched(app.getCurrentAppAttempt().getAppAttemptId());
    master.registerAppAttempt();
    cluster.ask(app, request("*", slots(2), 3));
    cluster.beatAll();
    Thread.sleep(100);
    for (Container task : cluster.ask(app)) {
      cluster.end(task, -105);
    }

    master.unregisterAppAttempt();
    cluster.settle();
    cluster.end(app.getCurrentAppAttempt().getMasterContainer(), 0);

    LambdaTestUtils.eventually(
        30_000, 100, () -> assertEquals(1, server.ask("status").get("jobs_learned").asInt()));
    JsonNode quotas = server.ask("quotas").get("quotas");
    JsonNode map = quotas.get(quotas.size() - 1);
    assertEquals(
        "nightly map 2048",
        map.get("name").asText() + " " + map.get("stage").asText() + " " + map.get("memory_mb"));
    assertTrue(map.toString(), map.get("work_seconds").asDouble() >= 0.3);
    assertEquals(4, cluster.bridge().placedByServer());
  }

  @Test
  public void anAutoscalerIsToldHowManyNodesAreWanted() throws Exception {
    conf.set("yarnwise.spare.hosts", "h1...");
    conf.setInt("yarnwise.spare.nodes", 5);
    conf.setInt("yarnwise.spare.memory-mb", 4096);
    conf.setInt("yarnwise.spare.vcores", 4);
    start(LIVE, 1, 4);

    cluster.ask(cluster.submit(details -> details), anywhere(12));
    cluster.beatAll();

    LambdaTestUtils.eventually(
        30_000,
        200,
        () -> assertEquals(3, server.ask("status").at("/clusters/0/wanted_nodes").asInt()));
  }
}
