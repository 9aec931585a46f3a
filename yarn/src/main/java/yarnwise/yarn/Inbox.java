package yarnwise.yarn;

import java.util.LinkedHashSet;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;

/**
 * Passes the ids of changed nodes and applications from Hadoop's threads to a partition's thread.
 * It keeps them in sets, so it never outgrows the cluster.
 */
final class Inbox {
  static final class Changes {
    /** The nodes that have changed without a heartbeat. */
    final Set<NodeId> nodes = new LinkedHashSet<>();

    final Set<NodeId> heartbeats = new LinkedHashSet<>();
    final Set<ApplicationId> apps = new LinkedHashSet<>();

    /** The containers that the preemption monitor has asked their masters to give back. */
    final Set<RMContainer> marked = new LinkedHashSet<>();
  }

  private Changes changes = new Changes();
  private boolean isWaitedFor;

  synchronized void node(NodeId node) {
    changes.nodes.add(node);
  }

  /** Only a heartbeat can lead to a placement, so only it wakes the reader. */
  synchronized void heartbeat(NodeId node) {
    changes.heartbeats.add(node);
    notifyAll();
  }

  synchronized void app(ApplicationId app) {
    changes.apps.add(app);
  }

  synchronized void marked(RMContainer container) {
    changes.marked.add(container);
  }

  synchronized Changes take(long timeoutMs) throws InterruptedException {
    if (changes.heartbeats.isEmpty() && timeoutMs > 0) {
      isWaitedFor = true;
      notifyAll();
      wait(timeoutMs);
      isWaitedFor = false;
    }
    Changes taken = changes;
    changes = new Changes();
    return taken;
  }

  /** Waits for the reader to have nothing left to do. Returns false if the time runs out. */
  synchronized boolean awaitIdle(long timeoutMs) throws InterruptedException {
    long deadline = System.currentTimeMillis() + timeoutMs;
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
