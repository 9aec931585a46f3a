package yarnwise.yarn;

import java.util.IdentityHashMap;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import yarnwise.v1.Resources;

/** A node and its containers, as the server last heard of them. */
final class KnownNode {
  final int id;
  final FiCaSchedulerNode node;
  final Map<RMContainer, Held> containers = new IdentityHashMap<>();
  Resource capacity;
  boolean isDraining;

  /** A container that the preemption monitor has taken since the node's room was last offered. */
  RMContainer victim;

  /** A victim whose room is being saved up for a starved ask, or null if none is. */
  RMContainer savedFrom;

  /** The made-up container that hides saved room from the server, or null. */
  Held filler;

  static final class Held {
    final long id;
    final KnownApp app;
    Resources size;

    /** The number of the last scan of its node that found this container. */
    long seenAt;

    boolean isMarkedByMonitor;
    boolean isPreemptedByServer;

    Held(long id, KnownApp app, Resources size) {
      this.id = id;
      this.app = app;
      this.size = size;
    }
  }

  KnownNode(int id, FiCaSchedulerNode node) {
    this.id = id;
    this.node = node;
  }
}
