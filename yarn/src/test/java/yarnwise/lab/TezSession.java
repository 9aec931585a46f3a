package yarnwise.lab;

import java.io.IOException;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.tez.client.TezClient;
import org.apache.tez.dag.api.DAG;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.client.DAGStatus;
import org.apache.tez.dag.history.logging.impl.SimpleHistoryLoggingService;
import org.apache.tez.dag.history.logging.proto.ProtoHistoryLoggingService;

/** One Tez application master on the mini cluster, which runs a user's DAGs one after another. */
final class TezSession {
  private static final long TIMEOUT_MS = 300_000;

  private final String user;
  private final Inputs inputs;
  private final TezConfiguration conf;
  private final List<Callable<DAG>> dags = new ArrayList<>();
  private final List<DAGStatus.State> outcomes = new ArrayList<>();

  TezSession(MiniCluster cluster, String user) throws IOException {
    this.user = user;
    inputs = new Inputs(cluster.files());
    conf = new TezConfiguration(cluster.configuration());
    // Containers read Tez's jars from this machine, so none is uploaded.
    conf.setBoolean("tez.ignore.lib.uris", true);
    conf.set("tez.cluster.additional.classpath.prefix", System.getProperty("java.class.path"));
    conf.set("tez.staging-dir", "/staging-" + user);
    conf.setBoolean("tez.am.tez-ui.webservice.enable", false);
    conf.setInt("tez.am.resource.memory.mb", 1024);
    conf.set("tez.am.launch.cmd-opts", MiniCluster.JVM_OPTIONS);
    conf.setBoolean("tez.am.container.reuse.enabled", true);
    conf.setInt("tez.task.resource.memory.mb", 2048);
    conf.set("tez.task.launch.cmd-opts", MiniCluster.JVM_OPTIONS);
    conf.setInt("tez.runtime.io.sort.mb", 100);
  }

  TezSession set(String name, Object value) {
    conf.set(name, value.toString());
    return this;
  }

  TezSession logProtobufTo(String folder) {
    return set("tez.history.logging.service.class", ProtoHistoryLoggingService.class.getName())
        .set("tez.history.logging.proto-base-dir", folder);
  }

  TezSession logTextTo(String folder) {
    return set("tez.history.logging.service.class", SimpleHistoryLoggingService.class.getName())
        .set("tez.simple.history.logging.dir", folder);
  }

  TezSession add(TezDag dag, int megabytes) {
    return add(dag, megabytes, DAGStatus.State.SUCCEEDED);
  }

  TezSession add(TezDag dag, int megabytes, DAGStatus.State outcome) {
    dags.add(() -> dag.build(conf, inputs, megabytes));
    outcomes.add(outcome);
    return this;
  }

  /** Runs the DAGs, and throws if one does not end as planned. */
  void run() throws Exception {
    // Inputs are written first, so that the session does not wait for them.
    List<DAG> built = new ArrayList<>();
    for (Callable<DAG> dag : dags) {
      built.add(dag.call());
    }
    UserGroupInformation.createRemoteUser(user)
        .doAs((PrivilegedExceptionAction<Void>) () -> submit(built));
  }

  private Void submit(List<DAG> built) throws Exception {
    TezClient client = TezClient.create(user + "-session", conf, true);
    client.start();
    try {
      for (int index = 0; index < built.size(); index++) {
        DAG dag = built.get(index);
        client.waitTillReady();
        DAGStatus status = client.submitDAG(dag).waitForCompletion(TIMEOUT_MS);
        if (status == null || status.getState() != outcomes.get(index)) {
          throw new IOException(dag.getName() + " did not end as planned: " + status);
        }
        System.err.println(user + ", " + dag.getName() + ": " + status.getState());
      }
    } finally {
      client.stop();
    }
    return null;
  }
}
