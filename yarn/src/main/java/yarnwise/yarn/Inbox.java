package yarnwise.yarn;

import java.util.LinkedHashSet;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.NodeId;

/** What is to be looked at again. These are sets, so they never outgrow the cluster. */
final class Inbox {
  static final class Changes {
    final Set<NodeId> nodes = new LinkedHashSet<>();
    final Set<NodeId> heartbeats = new LinkedHashSet<>();
    final Set<ApplicationId> apps = new LinkedHashSet<>();
  }

  private Changes changes = new Changes();
  private boolean isWaitedFor;

  synchronized void node(NodeId node) {
    changes.nodes.add(node);
  }

  /** Only a heartbeat can lead to a placement, so only it wakes the reader. */
  synchronized void heartbeat(NodeId node) {
    changes.nodes.add(node);
    changes.heartbeats.add(node);
    notifyAll();
  }

  synchronized void app(ApplicationId app) {
    changes.apps.add(app);
  }

  synchronized Changes take(long patienceMs) throws InterruptedException {
    if (changes.heartbeats.isEmpty() && patienceMs > 0) {
      isWaitedFor = true;
      notifyAll();
      wait(patienceMs);
      isWaitedFor = false;
    }
    Changes taken = changes;
    changes = new Changes();
    return taken;
  }

  /** Returns whether the reader came to have nothing left to do in that time. */
  synchronized boolean awaitIdle(long patienceMs) throws InterruptedException {
    long deadline = System.currentTimeMillis() + patienceMs;
    while (!(isWaitedFor && changes.heartbeats.isEmpty())) {
      long left = deadline - System.currentTimeMillis();
      if (left <= 0) {
        return false;
      }
      wait(left);
    }
    return true;
  }
}
