package yarnwise.yarn;

import static java.util.Collections.emptyMap;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.util.YarnVersionInfo;
import org.junit.Test;
import yarnwise.lab.MockCluster;

/** What a Hadoop has decides whether the server schedules, and what it is called does not. */
public class LinkageTest extends PlugInTest {
  /** It is loaded with the vendor's Hadoop. */
  public static final class OneJob {
    public static String run(String url) throws Exception {
      Configuration conf = MockCluster.withPlugIn(MockCluster.settings(), url);
      conf.set("yarnwise.timeout", "60s");
      try (MockCluster cluster = new MockCluster(conf)) {
        cluster.addNodes(1, Resource.newInstance(2048, 2));
        cluster.awaitCondition(".*schedules.*");
        RMApp app = cluster.submit(details -> details);
        cluster.ask(app, anywhere(2));
        cluster.beat(0);
        return String.format(
            "%s placed %d, %d by the server: %s",
            YarnVersionInfo.getVersion(),
            cluster.ask(app).size(),
            cluster.bridge().placedByServer(),
            cluster.bridge().condition());
      }
    }
  }

  private String runOn(VendorHadoop hadoop) throws Exception {
    // Each test has a thread of its own, so nothing needs to be put back.
    Thread.currentThread().setContextClassLoader(hadoop);
    Class<?> job = hadoop.loadClass(OneJob.class.getName());
    return (String) job.getMethod("run", String.class).invoke(null, server.url());
  }

  @Test
  public void aVendorsBuildGoesLive() throws Exception {
    assertEquals(
        "3.1.1.7.1.9.0-387 placed 2, 2 by the server: " + server.url() + " schedules",
        runOn(new VendorHadoop("3.1.1.7.1.9.0-387", emptyMap())));
  }

  @Test
  public void aBuildThatLacksSomethingRunsAsCapacityAndSaysWhat() throws Exception {
    Map<String, String> renamed = new HashMap<>();
    renamed.put("SimpleCandidateNodeSet", "VendorCandidateNodeSet");
    renamed.put("allocateContainersToNode", "allocateContainersOnHost");
    renamed.put("getContainersToAllocate", "getContainersToHandOver");
    renamed.put("MARK_CONTAINER_FOR_PREEMPTION", "MARK_CONTAINER_FOR_RECLAIMING");

    String result = runOn(new VendorHadoop("3.4.1-amzn-4", renamed));

    assertTrue(result, result.startsWith("3.4.1-amzn-4 placed 2, 0 by the server: Capacity"));
    for (String name : renamed.keySet()) {
      assertTrue(
          result,
          result.matches(".*this Hadoop lacks .*(class|method|field) \\S+\\." + name + ".*"));
    }
  }
}
