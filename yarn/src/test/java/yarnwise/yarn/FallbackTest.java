package yarnwise.yarn;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;

import io.grpc.InsecureServerCredentials;
import io.grpc.Server;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.StreamObserver;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;
import org.apache.hadoop.test.LambdaTestUtils;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.server.api.protocolrecords.NMContainerStatus;
import org.apache.hadoop.yarn.server.resourcemanager.MockNM;
import org.apache.hadoop.yarn.server.resourcemanager.recovery.MemoryRMStateStore;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerNode;
import org.junit.After;
import org.junit.Test;
import yarnwise.lab.MockCluster;
import yarnwise.v1.Decision;
import yarnwise.v1.Event;
import yarnwise.v1.Group;
import yarnwise.v1.Placement;
import yarnwise.v1.ScheduleReply;
import yarnwise.v1.ScheduleRequest;
import yarnwise.v1.YarnwiseGrpc;

/** Capacity schedules whenever the server should not, or does not. */
public class FallbackTest extends PlugInTest {
  private Server impostor;

  @After
  public void stopImpostor() {
    if (impostor != null) {
      impostor.shutdownNow();
    }
  }

  /** It is right until it hears of a heartbeat. A null answer is none. */
  private void serveWrongly(UnaryOperator<ScheduleReply.Builder> answer) throws Exception {
    YarnwiseGrpc.YarnwiseImplBase service =
        new YarnwiseGrpc.YarnwiseImplBase() {
          @Override
          public StreamObserver<ScheduleRequest> schedule(StreamObserver<ScheduleReply> replies) {
            return new StreamObserver<ScheduleRequest>() {
              @Override
              public void onNext(ScheduleRequest request) {
                ScheduleReply.Builder reply =
                    ScheduleReply.newBuilder().setSequence(request.getSequence());
                if (request.getEventsList().stream().anyMatch(Event::hasHeartbeat)) {
                  reply = answer.apply(reply);
                }
                if (reply != null) {
                  replies.onNext(reply.build());
                }
              }

              @Override
              public void onError(Throwable gone) {}

              @Override
              public void onCompleted() {}
            };
          }
        };
    impostor =
        NettyServerBuilder.forAddress(
                new InetSocketAddress("127.0.0.1", 0), InsecureServerCredentials.create())
            .addService(service)
            .build()
            .start();
    conf.set("yarnwise.servers", "http://127.0.0.1:" + impostor.getPort());
    conf.set("yarnwise.retry-interval", "1h");
  }

  /** There is one heartbeat, and no other. */
  private void assertCapacityFillsThatHeartbeat(String cause) throws Exception {
    start(LIVE, 1, 2);
    RMApp app = cluster.submit(details -> details);
    cluster.ask(app, anywhere(2));

    cluster.beat(0);

    cluster.awaitCondition("Capacity schedules.*" + cause + ".*");
    LambdaTestUtils.eventually(
        30_000, 10, () -> assertEquals(2, cluster.bridge().placedByCapacity()));
    assertEquals(2, cluster.ask(app).size());
  }

  @Test
  public void whenTheServerIsSlow() throws Exception {
    serveWrongly(reply -> null);
    conf.set("yarnwise.timeout", "2s");
    assertCapacityFillsThatHeartbeat("no answer in 2000 ms");
  }

  @Test
  public void whenTheServerAnswersOutOfSequence() throws Exception {
    serveWrongly(reply -> reply.setSequence(77));
    assertCapacityFillsThatHeartbeat("out of sequence");
  }

  @Test
  public void whenTheServerProposesNonsense() throws Exception {
    Group.Builder group =
        Group.newBuilder().addPlacements(Placement.newBuilder().setApp(-1).setNode(-1));
    serveWrongly(
        reply ->
            reply
                .addDecisions(Decision.newBuilder().setPlace(group))
                .addDecisions(Decision.newBuilder().setPlace(Group.getDefaultInstance())));
    assertCapacityFillsThatHeartbeat("cannot be granted");
  }

  @Test
  public void whenTheServerPlacesNothing() throws Exception {
    serveWrongly(reply -> reply);
    conf.set("yarnwise.stall-timeout", "500ms");
    start(LIVE, 1, 2);
    cluster.ask(cluster.submit(details -> details), anywhere(2));

    cluster.awaitCondition(".*it places nothing.*");
    cluster.beat(0);

    assertEquals(2, cluster.bridge().placedByCapacity());
  }

  @Test
  public void butNotWhileAGangWaitsForRoom() throws Exception {
    serveWrongly(reply -> reply);
    conf.set("yarnwise.stall-timeout", "500ms");
    start(LIVE, 1, 2);
    cluster.ask(cluster.submit(details -> details, "yarnwise.gang=2"), anywhere(2));

    Thread.sleep(2500);
    cluster.beat(0);

    assertEquals(0, cluster.bridge().placedByCapacity());
    cluster.awaitCondition(LIVE);
  }

  @Test
  public void whileTheServerIsDeadAndUntilItIsBack() throws Exception {
    start(LIVE, 3, 2);
    RMApp app = cluster.submit(details -> details);
    cluster.ask(app, anywhere(7));
    cluster.beat(0);
    Container first = cluster.ask(app).get(0);

    server.kill();
    cluster.beat(1);
    LambdaTestUtils.eventually(
        30_000, 10, () -> assertEquals(2, cluster.bridge().placedByCapacity()));
    server.start();
    cluster.awaitCondition(LIVE);
    cluster.beatAll();
    assertEquals("the cluster is full", 4, cluster.ask(app).size());
    cluster.end(first, 0);

    assertEquals(1, cluster.ask(app).size());
    assertEquals(5, cluster.bridge().placedByServer());
    assertEquals(2, cluster.bridge().placedByCapacity());
  }

  @Test
  public void whileTheServerIsInShadowModeWhichAReloadEnds() throws Exception {
    server.configure("shadow = true");
    server.ask("admin", "reload");
    start(".*listens: the server is in shadow mode", 2, 2);
    cluster.ask(cluster.submit(details -> details), anywhere(4));
    cluster.beat(0);
    LambdaTestUtils.eventually(
        30_000,
        50,
        () -> assertEquals(2, server.ask("status").at("/clusters/0/containers").asInt()));

    server.configure("");
    server.ask("admin", "reload");
    cluster.awaitCondition(LIVE);
    cluster.beat(1);

    assertEquals(2, cluster.bridge().placedByCapacity());
    assertEquals(2, cluster.bridge().placedByServer());
  }

  @Test
  public void whileThePlugInIsSetToShadow() throws Exception {
    conf.setBoolean("yarnwise.shadow", true);
    start(".*listens: yarnwise.shadow is set", 1, 2);
    cluster.ask(cluster.submit(details -> details), anywhere(2));

    cluster.beat(0);

    assertEquals(2, cluster.bridge().placedByCapacity());
    assertTrue(server.ask("status").at("/clusters/0/shadow").asBoolean());
  }

  @Test
  public void whenASettingIsWrong() throws Exception {
    conf.set("yarnwise.shadow", "yes");
    start(".*yarnwise.shadow is neither true nor false", 1, 2);
    cluster.ask(cluster.submit(details -> details), anywhere(2));
    cluster.beat(0);
    assertEquals(2, cluster.bridge().placedByCapacity());
  }

  @Test
  public void aReservationFromCapacitysTurnEndsWithIt() throws Exception {
    start(LIVE, 2, 3);
    server.kill();
    cluster.awaitCondition("Capacity schedules.*");
    cluster.ask(cluster.submit(details -> details), MockCluster.request("*", slots(2), 2));
    cluster.beat(0);
    cluster.beat(0);
    SchedulerNode node =
        cluster.rm.getResourceScheduler().getSchedulerNode(cluster.nodes.get(0).getNodeId());
    assertTrue(node.getReservedContainer() != null);

    server.start();
    cluster.awaitCondition(LIVE);
    cluster.beatAll();

    assertNull(node.getReservedContainer());
    assertEquals(1, cluster.bridge().placedByServer());
  }

  @Test
  public void aStandbyServerMayPreemptTasksButNoMaster() throws Exception {
    serveWrongly(
        reply -> {
          LongStream.range(0, 100)
              .forEach(number -> reply.addDecisions(Decision.newBuilder().setPreempt(number)));
          return reply;
        });
    String standby = conf.get("yarnwise.servers");
    conf.set("yarnwise.servers", server.url() + "," + standby);
    conf.set("yarnwise.retry-interval", "50ms");
    start(server.url() + " schedules", 1, 3);
    RMApp app = cluster.submit(details -> details.withUnmanagedAM(false));
    cluster.beat(0);
    cluster.rm.sendAMLaunched(app.getCurrentAppAttempt().getAppAttemptId()).registerAppAttempt();
    cluster.ask(app, anywhere(1));
    cluster.beat(0);
    RMContainer task =
        cluster.rm.getResourceScheduler().getRMContainer(cluster.ask(app).get(0).getId());

    server.kill();
    cluster.awaitCondition(standby + " schedules");
    cluster.beat(0);

    assertEquals(ContainerExitStatus.PREEMPTED, task.getContainerExitStatus());
    assertTrue(
        cluster
                .rm
                .getResourceScheduler()
                .getRMContainer(app.getCurrentAppAttempt().getMasterContainer().getId())
            != null);
  }

  @Test
  public void afterAFailoverTheOldManagerIsFencedAndTheNewOneKnowsWhatRuns() throws Exception {
    conf.setBoolean("yarn.resourcemanager.recovery.enabled", true);
    conf.set("yarn.resourcemanager.store.class", MemoryRMStateStore.class.getName());
    conf.setInt("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", 0);
    start(LIVE, 1, 4);
    RMApp app = cluster.submit(details -> details);
    cluster.ask(app, anywhere(3));
    cluster.beat(0);
    List<NMContainerStatus> running = new ArrayList<>();
    for (Container task : cluster.ask(app)) {
      running.add(
          NMContainerStatus.newInstance(
              task.getId(), 0, ContainerState.RUNNING, slots(1), "", 0, task.getPriority(), 1));
    }

    try (MockCluster next = new MockCluster(conf, cluster.rm.getRMStateStore())) {
      MockNM node = cluster.nodes.get(0);
      node.setResourceTrackerService(next.rm.getResourceTrackerService());
      node.registerNode(running, null);
      next.nodes.add(node);
      next.awaitCondition(LIVE);
      next.settle();
      next.ask(app, anywhere(3));
      next.beat(0);

      cluster.awaitCondition("Capacity schedules.*ABORTED.*");
      assertEquals(1, next.bridge().placedByServer());
      LambdaTestUtils.eventually(
          30_000,
          50,
          () -> assertEquals(4, server.ask("status").at("/clusters/0/containers").asInt()));
    }
  }
}
