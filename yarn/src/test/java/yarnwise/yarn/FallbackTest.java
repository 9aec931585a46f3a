package yarnwise.yarn;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;

import io.grpc.InsecureServerCredentials;
import io.grpc.Server;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.StreamObserver;
import java.io.File;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.util.Collections;
import java.util.function.UnaryOperator;
import org.apache.hadoop.test.LambdaTestUtils;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacitySchedulerConfiguration;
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
  public void underAsynchronousScheduling() throws Exception {
    conf.setBoolean(MockCluster.CAPACITY + "schedule-asynchronously.enable", true);
    start(".*listens: Capacity schedules asynchronously", 1, 2);
    assertTrue(server.ask("status").at("/clusters/0/shadow").asBoolean());
  }

  @Test
  public void onAnUntestedVersion() {
    CapacitySchedulerConfiguration capacity = new CapacitySchedulerConfiguration(conf, false);
    assertNull(Shadow.reason(new Settings(conf), capacity, "3.4.1"));
    assertTrue(Shadow.reason(new Settings(conf), capacity, "3.3.6").contains("Hadoop 3.3.6"));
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
  public void untilItHasTheTokenForAServerWithTls() throws Exception {
    String request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 ";
    String recipe =
        request
            + "-subj /CN=ca -keyout ca.key -out ca.pem && "
            + request
            + "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key "
            + "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1 && "
            + "echo 0123456789abcdef > token && echo fedcba9876543210 > given";
    assertEquals(
        0, new ProcessBuilder("sh", "-c", recipe).directory(folder.getRoot()).start().waitFor());
    server.kill();
    server.configure(
        "tls = { certificate = 'server.pem', key = 'server.key' }\n"
            + "clients = [{ name = 'rm', token_file = 'token', rights = ['schedule'] }]");
    server.start();
    File given = new File(folder.getRoot(), "given");
    conf.set("yarnwise.servers", server.url());
    conf.set("yarnwise.tls.ca", new File(folder.getRoot(), "ca.pem").toString());
    conf.set("yarnwise.token-file", given.toString());
    start(".*UNAUTHENTICATED.*", 1, 2);

    Files.write(given.toPath(), Collections.singleton("0123456789abcdef"));

    cluster.awaitCondition("https://" + LIVE);
  }
}
