package yarnwise.yarn;

import java.util.Set;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;

/**
 * Offers the nodes that have reported to the asks that the server does not serve on them: those of
 * applications left to Capacity, and those that may borrow a non-exclusive partition's idle room.
 */
final class Leftovers {
  private final Mirror mirror;
  private final StockAllocator stock;

  Leftovers(Mirror mirror, StockAllocator stock) {
    this.mirror = mirror;
    this.stock = stock;
  }

  /** An application left to Capacity goes first only while its queue is below its guarantee. */
  void serveBeforeServer(Set<NodeId> heartbeats) {
    serveApps(heartbeats, true);
  }

  void serveAfterServer(Set<NodeId> heartbeats) {
    serveApps(heartbeats, false);
    if (!stock.hasBorrowers()) {
      return;
    }
    for (NodeId id : heartbeats) {
      KnownNode known = mirror.nodes.get(id);
      if (known != null && mirror.isOpen(known)) {
        stock.lend(known.node);
        mirror.lookAgainAt(id);
      }
    }
  }

  private void serveApps(Set<NodeId> heartbeats, boolean onlyBelowGuarantee) {
    for (KnownApp app : mirror.apps.leftToCapacity()) {
      for (NodeId id : heartbeats) {
        KnownNode known = mirror.nodes.get(id);
        FiCaSchedulerApp attempt = mirror.apps.attempt(app.application);
        while (known != null
            && attempt != null
            && mirror.isOpen(known)
            && app.isActive(attempt)
            && (!onlyBelowGuarantee || Queues.isBelowGuarantee(Queues.of(attempt), mirror.label))
            && stock.serve(attempt, known.node)) {
          mirror.apps.lookAgainAt(app);
          mirror.lookAgainAt(id);
        }
      }
    }
  }
}
