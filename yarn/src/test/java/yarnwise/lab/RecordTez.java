package yarnwise.lab;

import static yarnwise.lab.TezDag.HASH_JOIN;
import static yarnwise.lab.TezDag.SORT_MERGE_JOIN;
import static yarnwise.lab.TezDag.WORD_COUNT;

import java.io.IOException;
import java.nio.file.Path;
import java.nio.file.Paths;
import org.apache.tez.dag.api.client.DAGStatus;

/**
 * Records the sample's Tez DAGs: `yarn/lab RecordTez datasets/sample/tez`. With `--fixture` after
 * the folder, it records the session in datasets/logs/tests/data/tez instead.
 */
public final class RecordTez {
  private static final String PROTOBUF = "/history/tez";
  private static final String TEXT = "/history/tez-text";

  /** The node holds a master and two tasks, so later tasks reuse the containers. */
  private static final int NODE_MB = 5120;

  private RecordTez() {}

  public static void main(String[] arguments) throws Exception {
    Path folder = Paths.get(arguments[0]).toAbsolutePath();
    int status = 0;
    try (MiniCluster cluster = new MiniCluster(MiniCluster.settings(NODE_MB, 8))) {
      if (arguments.length > 1 && arguments[1].equals("--fixture")) {
        recordFixture(cluster, folder);
      } else {
        recordSample(cluster, folder);
      }
    } catch (Exception fault) {
      // The cluster leaves threads behind, which would keep the JVM alive after a throw.
      fault.printStackTrace();
      status = 1;
    }
    System.exit(status);
  }

  private static void recordSample(MiniCluster cluster, Path folder) throws Exception {
    joins(cluster, 72, 112).logProtobufTo(PROTOBUF).run();
    wordCounts(cluster, 36, 48, 40).logProtobufTo(PROTOBUF).run();
    joins(cluster, 128, 96).logTextTo(TEXT).run();
    wordCounts(cluster, 44, 38).logTextTo(TEXT).run();
    awaitMasters(cluster);
    TezLogs logs = new TezLogs(cluster.files());
    logs.publishProtobuf(PROTOBUF, folder.resolve("protobuf"));
    logs.publishText(TEXT, folder);
  }

  private static TezSession joins(MiniCluster cluster, int... megabytes) throws IOException {
    TezSession session = new TezSession(cluster, "analytics");
    for (int size : megabytes) {
      session.add(SORT_MERGE_JOIN, size).add(HASH_JOIN, size);
    }
    return session;
  }

  /** The sort buffer is far smaller than a task's output, so the tasks spill. */
  private static TezSession wordCounts(MiniCluster cluster, int... megabytes) throws IOException {
    TezSession session = new TezSession(cluster, "etl").set("tez.runtime.io.sort.mb", 8);
    // On records this small, the pipelined sorter shrinks its spans to one record and stalls.
    session.set("tez.runtime.sorter.class", "LEGACY");
    for (int size : megabytes) {
      session.add(WORD_COUNT, size);
    }
    return session;
  }

  /** The second join's hash table does not fit in the heap. */
  private static void recordFixture(MiniCluster cluster, Path folder) throws Exception {
    new TezSession(cluster, "research")
        .logProtobufTo(PROTOBUF)
        .set("tez.history.logging.split-dag-start", true)
        .set("tez.task.resource.memory.mb", 512)
        .set("tez.task.launch.cmd-opts", "-Xmx96m " + MiniCluster.JVM_OPTIONS)
        .set("tez.runtime.unordered.output.buffer.size-mb", 16)
        .set("tez.am.task.max.failed.attempts", 2)
        .add(HASH_JOIN, 4)
        .add(HASH_JOIN, 128, DAGStatus.State.FAILED)
        .run();
    awaitMasters(cluster);
    new TezLogs(cluster.files()).publishProtobuf(PROTOBUF, folder);
  }

  /** A master closes its history files after its client has stopped. */
  private static void awaitMasters(MiniCluster cluster) throws IOException, InterruptedException {
    for (int tries = 0; tries < 120; tries++) {
      if (cluster.resourceManager().getRMContext().getRMApps().values().stream()
          .allMatch(app -> app.isAppInCompletedStates())) {
        return;
      }
      Thread.sleep(500);
    }
    throw new IOException("a Tez session did not end within a minute");
  }
}
