package yarnwise.lab;

import static org.junit.Assert.assertTrue;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.net.AbstractDNSToSwitchMapping;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.test.LambdaTestUtils;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.MockAM;
import org.apache.hadoop.yarn.server.resourcemanager.MockNM;
import org.apache.hadoop.yarn.server.resourcemanager.MockRM;
import org.apache.hadoop.yarn.server.resourcemanager.recovery.RMStateStore;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppState;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.Allocation;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ContainerUpdates;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.YarnwiseScheduler;
import org.apache.hadoop.yarn.util.resource.DominantResourceCalculator;
import org.apache.hadoop.yarn.util.resource.Resources;
import org.apache.log4j.Level;
import org.apache.log4j.Logger;
import yarnwise.yarn.Bridge;

/** A real ResourceManager, whose nodes and masters do only what they are told. */
public final class MockCluster implements AutoCloseable {
  public static final String CAPACITY = "yarn.scheduler.capacity.";
  public static final int RACKS = 4;

  /** Only a run that has already failed waits so long. */
  private static final int PATIENCE_MS = 60_000;

  public final MockRM rm;
  public final List<MockNM> nodes = new ArrayList<>();

  /** Deals the hosts h0000, h0001 and so on over the racks. */
  public static final class Racks extends AbstractDNSToSwitchMapping {
    @Override
    public List<String> resolve(List<String> hosts) {
      return hosts.stream()
          .map(host -> rack(Integer.parseInt(host.substring(1))))
          .collect(Collectors.toList());
    }

    @Override
    public void reloadCachedMappings() {}

    @Override
    public void reloadCachedMappings(List<String> hosts) {}
  }

  public static String host(int node) {
    return String.format("h%04d", node);
  }

  public static String rack(int node) {
    return "/rack" + node % RACKS;
  }

  public static int nodeOf(Container container) {
    return Integer.parseInt(container.getNodeId().getHost().substring(1));
  }

  /** Capacity, counting every resource, and granting as many containers as a node holds. */
  public static Configuration settings() {
    Configuration conf = new YarnConfiguration();
    conf.set("yarn.resourcemanager.scheduler.class", CapacityScheduler.class.getName());
    conf.set("net.topology.node.switch.mapping.impl", Racks.class.getName());
    conf.set(CAPACITY + "resource-calculator", DominantResourceCalculator.class.getName());
    conf.setInt(CAPACITY + "per-node-heartbeat.maximum-offswitch-assignments", 100);
    // Only from Hadoop 3.5 on is it on by default.
    conf.setBoolean(CAPACITY + "schedule-asynchronously.enable", false);
    conf.set(CAPACITY + "root.queues", "default");
    conf.setInt(CAPACITY + "root.default.capacity", 100);
    conf.setFloat(CAPACITY + "maximum-am-resource-percent", 1);
    return conf;
  }

  public static Configuration withPlugIn(Configuration conf, String url) {
    conf.set("yarn.resourcemanager.scheduler.class", YarnwiseScheduler.class.getName());
    conf.set("yarnwise.servers", url);
    return conf;
  }

  public MockCluster(Configuration conf) {
    this(conf, null);
  }

  /** It takes over from the manager that wrote this store. */
  public MockCluster(Configuration conf, RMStateStore store) {
    // No resolver knows these hosts.
    conf.setBoolean("hadoop.security.token.service.use_ip", false);
    SecurityUtil.setConfiguration(conf);
    rm = new MockRM(conf, store);
    // It has switched the most detailed log on.
    Logger.getRootLogger().setLevel(Level.ERROR);
    rm.start();
  }

  public Bridge bridge() {
    return ((YarnwiseScheduler) rm.getResourceScheduler()).bridge();
  }

  public void awaitCondition(String pattern) throws Exception {
    awaitCondition("", pattern);
  }

  public void awaitCondition(String label, String pattern) throws Exception {
    LambdaTestUtils.eventually(
        PATIENCE_MS,
        10,
        () -> {
          String condition = bridge().condition(label);
          assertTrue("not " + pattern + ", but " + condition, condition.matches(pattern));
        });
  }

  public void addNodes(int count, Resource capacity) throws Exception {
    for (int added = 0; added < count; added++) {
      nodes.add(rm.registerNode(host(nodes.size()) + ":1", Resources.clone(capacity)));
    }
  }

  /** One whose master runs elsewhere, unless `details` says otherwise. */
  public RMApp submit(UnaryOperator<MockApp> details, String... tags) throws Exception {
    RMApp submitted = details.apply(new MockApp(new HashSet<>(Arrays.asList(tags)))).submitTo(rm);
    rm.waitForState(submitted.getApplicationId(), RMAppState.ACCEPTED);
    rm.drainEvents();
    if (submitted.getApplicationSubmissionContext().getUnmanagedAM()) {
      new MockAM(
              rm.getRMContext(),
              rm.getApplicationMasterService(),
              submitted.getCurrentAppAttempt().getAppAttemptId())
          .registerAppAttempt();
      rm.drainEvents();
    }
    return submitted;
  }

  public static ResourceRequest request(String place, Resource size, int count) {
    return ResourceRequest.newInstance(
        Priority.newInstance(20), place, Resources.clone(size), count);
  }

  /** A master's heartbeat. Returns the containers that it collects. */
  public List<Container> ask(RMApp app, ResourceRequest... asks) {
    return allocate(app, Arrays.asList(asks), Collections.emptyList(), null);
  }

  public List<Container> allocate(
      RMApp app, List<ResourceRequest> asks, List<ContainerId> released, List<String> shunned) {
    return heartbeat(app, asks, released, shunned).getContainers();
  }

  /** Returns all that the master is told. */
  public Allocation heartbeat(
      RMApp app, List<ResourceRequest> asks, List<ContainerId> released, List<String> shunned) {
    return rm.getResourceScheduler()
        .allocate(
            app.getCurrentAppAttempt().getAppAttemptId(),
            asks,
            null,
            released,
            shunned,
            null,
            new ContainerUpdates());
  }

  /** Returns once all that follows from the heartbeat has happened. */
  public void beat(int node, ContainerStatus... ended) throws Exception {
    nodes.get(node).nodeHeartbeat(Arrays.asList(ended), true);
    settle();
  }

  public void beatAll() throws Exception {
    for (int node = 0; node < nodes.size(); node++) {
      beat(node);
    }
  }

  /** From now on the container holds its room until its node reports its end. */
  public void launch(Container container) throws Exception {
    beat(
        nodeOf(container),
        ContainerStatus.newInstance(container.getId(), ContainerState.RUNNING, "", 0));
  }

  public void end(Container container, int exitStatus) throws Exception {
    beat(
        nodeOf(container),
        ContainerStatus.newInstance(container.getId(), ContainerState.COMPLETE, "", exitStatus));
  }

  public void settle() throws InterruptedException {
    rm.drainEvents();
    if (rm.getResourceScheduler() instanceof YarnwiseScheduler) {
      for (int waited = 0; !bridge().awaitIdle(10); waited += 10) {
        if (waited > PATIENCE_MS) {
          throw new AssertionError("the plug-in never came to rest");
        }
      }
      rm.drainEvents();
    }
  }

  @Override
  public void close() {
    rm.stop();
  }
}
