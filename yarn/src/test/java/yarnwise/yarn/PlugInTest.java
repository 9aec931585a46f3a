package yarnwise.yarn;

import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.junit.After;
import org.junit.Before;
import org.junit.Rule;
import org.junit.rules.TemporaryFolder;
import org.junit.rules.Timeout;
import yarnwise.lab.MockCluster;
import yarnwise.lab.Yarnwise;

/** A real ResourceManager with the plug-in, and a real server. */
public abstract class PlugInTest {
  static final String LIVE = "\\S+ schedules";

  @Rule public final TemporaryFolder folder = new TemporaryFolder();
  @Rule public final Timeout timeout = Timeout.seconds(180);

  Yarnwise server;
  Configuration conf;
  MockCluster cluster;

  @Before
  public void serve() throws Exception {
    server = new Yarnwise(folder.getRoot().toPath(), "");
    conf = MockCluster.withPlugIn(MockCluster.settings(), server.url());
    // So that a busy machine is not taken for a slow server.
    conf.set("yarnwise.timeout", "60s");
    conf.set("yarnwise.retry-interval", "50ms");
  }

  @After
  public void stop() {
    if (cluster != null) {
      cluster.close();
    }
    server.close();
  }

  void start(String condition, int nodes, int slotsEach) throws Exception {
    cluster = new MockCluster(conf);
    cluster.addNodes(nodes, slots(slotsEach));
    cluster.awaitCondition(condition);
  }

  List<Long> placedByServerAndCapacity() {
    return Arrays.asList(cluster.bridge().placedByServer(), cluster.bridge().placedByCapacity());
  }

  static Resource slots(int count) {
    return Resource.newInstance(1024 * count, count);
  }

  static ResourceRequest anywhere(int count) {
    return MockCluster.request(ResourceRequest.ANY, slots(1), count);
  }

  static List<Integer> nodesOf(List<Container> containers) {
    return containers.stream().map(MockCluster::nodeOf).sorted().collect(Collectors.toList());
  }
}
