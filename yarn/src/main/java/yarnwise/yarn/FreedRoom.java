package yarnwise.yarn;

import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.Set;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;

/**
 * Sees that room which the preemption monitor frees reaches the ask that it was freed for. The
 * monitor frees a little in each round, and counts on Capacity to save that up. So Capacity gets
 * the first turn at such room, and what it saves is hidden from the server, which would otherwise
 * give it back to the victims.
 */
final class FreedRoom {
  /** Without a reservation, room is saved for this long after the monitor last freed any. */
  private static final long SAVED_MS = 120_000;

  private final Mirror mirror;
  private final StockAllocator stock;
  private final Set<KnownNode> saving = new LinkedHashSet<>();
  private long freedAt;
  private boolean hasReleased;

  FreedRoom(Mirror mirror, StockAllocator stock) {
    this.mirror = mirror;
    this.stock = stock;
  }

  /** Follows a scan of the node's containers, before the server hears what that has found. */
  void follow(KnownNode known) {
    FiCaSchedulerNode node = known.node;
    RMContainer victim = known.victim == null ? anyKillable(node) : known.victim;
    known.victim = null;
    if (victim != null) {
      freedAt = Time.monotonicNow();
      known.savedFrom = victim;
    }
    if (known.savedFrom != null && mirror.isInService(known)) {
      boolean isOwed = stock.serveFreedRoom(node) && Time.monotonicNow() - freedAt < SAVED_MS;
      mirror.containers.follow(known);
      if (isOwed || node.getReservedContainer() != null) {
        saving.add(known);
        mirror.containers.fill(known);
        return;
      }
    }
    forget(known);
    // Any other reservation is from when Capacity scheduled, and the server makes its own.
    if (node.getReservedContainer() != null) {
      stock.unreserve(node);
    }
  }

  /** A gang needs all of its saved room at once, so one node's release has the others looked at. */
  void releaseTogether() {
    if (hasReleased) {
      for (KnownNode known : new ArrayList<>(saving)) {
        mirror.containers.follow(known);
        follow(known);
      }
      hasReleased = false;
    }
  }

  void forget(KnownNode known) {
    if (known.savedFrom != null) {
      known.savedFrom = null;
      saving.remove(known);
      mirror.containers.unfill(known);
      hasReleased = true;
    }
  }

  /** Under lazy preemption, a victim runs on until an allocation needs its room. */
  private static RMContainer anyKillable(FiCaSchedulerNode node) {
    return node.getTotalKillableResources().getMemorySize() > 0
        ? StockAllocator.killable(node).stream().findAny().orElse(null)
        : null;
  }
}
