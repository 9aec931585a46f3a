package yarnwise.yarn;

import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.util.resource.Resources;
import yarnwise.v1.Config;
import yarnwise.v1.Event;
import yarnwise.v1.Node;

/**
 * A mirror of one partition as its stream has described it to the server. Events come from
 * comparing it with Capacity's current state, so a change that no hook reported is late but never
 * lost.
 */
final class Mirror {
  /** The longest silence on the stream. The server reviews its plans only on a request. */
  private static final long TICK_MS = 1000;

  /** The interval between sweeps, which compare every node and application. */
  private static final long SWEEP_MS = 10_000;

  final String label;
  final Nodes nodes = new Nodes();
  final Sizes sizes;
  final Apps apps;
  final Containers containers;

  private final CapacityScheduler scheduler;
  private final FreedRoom freedRoom;
  private final Settings settings;
  private final boolean isShadow;
  private final Set<NodeId> staleNodes = new LinkedHashSet<>();
  private Set<NodeId> lastOffered = new LinkedHashSet<>();
  private List<Event> events = new ArrayList<>();
  private Config config;
  private boolean isReplaying;
  private boolean hasNewNodes;
  private long toldAt;
  private long sweptAt;

  Mirror(
      CapacityScheduler scheduler,
      StockAllocator stock,
      Settings settings,
      String label,
      boolean isShadow) {
    this.scheduler = scheduler;
    freedRoom = new FreedRoom(this, stock);
    this.label = label;
    this.settings = settings;
    this.isShadow = isShadow;
    sizes = new Sizes(scheduler);
    apps = new Apps(scheduler, nodes, sizes, label, this::tell);
    containers = new Containers(apps, sizes, this::tell);
  }

  void replay() {
    isReplaying = true;
    follow(new Inbox.Changes());
    isReplaying = false;
  }

  void follow(Inbox.Changes changes) {
    long now = Time.monotonicNow();
    if (isReplaying || now - sweptAt >= SWEEP_MS) {
      sweptAt = now;
      sweep(changes);
    }
    changes.nodes.addAll(staleNodes);
    staleNodes.clear();
    lastOffered = changes.heartbeats;
    changes.marked.forEach(this::noteMark);
    for (NodeId id : changes.nodes) {
      followNode(id);
    }
    List<KnownNode> reporting = new ArrayList<>(changes.heartbeats.size());
    for (NodeId id : changes.heartbeats) {
      reporting.add(followNode(id));
    }
    freedRoom.releaseTogether();
    if (hasNewNodes) {
      hasNewNodes = false;
      apps.forgetPlaces();
      followRules();
    }
    apps.follow(changes.apps);
    for (KnownNode known : reporting) {
      if (known != null && (isShadow || isOpen(known))) {
        tell(Event.newBuilder().setHeartbeat(known.id));
      }
    }
  }

  boolean hasNews() {
    return !events.isEmpty() || Time.monotonicNow() - toldAt >= TICK_MS;
  }

  List<Event> takeEvents() {
    List<Event> taken = events;
    events = new ArrayList<>();
    toldAt = Time.monotonicNow();
    return taken;
  }

  void tell(Event.Builder event) {
    events.add(event.build());
  }

  void lookAgainAt(NodeId node) {
    staleNodes.add(node);
  }

  Set<NodeId> lastOffered() {
    return lastOffered;
  }

  /** Returns whether the node can take a container. */
  boolean isOpen(KnownNode known) {
    return isInService(known)
        && known.savedFrom == null
        && Resources.fitsIn(
            scheduler.getResourceCalculator(),
            scheduler.getMinimumResourceCapability(),
            known.node.getUnallocatedResource());
  }

  /** After a restart no node is, until Capacity has waited for them to report what they run. */
  boolean isInService(KnownNode known) {
    boolean isRecovering =
        scheduler.getRMContext().isWorkPreservingRecoveryEnabled()
            && !scheduler.getRMContext().isSchedulerReadyForAllocatingContainers();
    return !isRecovering && !known.isDraining;
  }

  private void noteMark(RMContainer container) {
    KnownNode known = nodes.get(container.getNodeId());
    KnownNode.Held held = known == null ? null : known.containers.get(container);
    if (held != null) {
      held.isMarkedByMonitor = true;
    }
  }

  private void sweep(Inbox.Changes changes) {
    followRules();
    for (KnownNode known : nodes.all()) {
      changes.nodes.add(known.node.getNodeID());
    }
    for (FiCaSchedulerNode node : scheduler.getAllNodes()) {
      changes.nodes.add(node.getNodeID());
    }
    apps.sweep(changes.apps);
  }

  private void followRules() {
    Config now = Rules.of(scheduler, label, sizes, settings);
    if (!now.equals(config)) {
      config = now;
      tell(Event.newBuilder().setConfigured(now));
    }
  }

  /** Returns null for a node that is not in this partition. */
  private KnownNode followNode(NodeId id) {
    FiCaSchedulerNode node = scheduler.getNode(id);
    boolean isOurs = node != null && node.getPartition().equals(label);
    KnownNode known = nodes.get(id);
    if (known != null && (!isOurs || known.node != node)) {
      for (KnownNode.Held container : known.containers.values()) {
        containers.release(container);
      }
      freedRoom.forget(known);
      nodes.remove(known);
      tell(Event.newBuilder().setNodeRemoved(known.id));
      known = null;
    }
    if (isOurs) {
      if (known == null) {
        hasNewNodes = true;
        known = nodes.add(node);
      }
      followCapacity(known);
      containers.follow(known);
      if (!isShadow && !isReplaying) {
        freedRoom.follow(known);
      }
    }
    return known;
  }

  private void followCapacity(KnownNode known) {
    FiCaSchedulerNode node = known.node;
    Resource total = node.getTotalResource();
    NodeState state = node.getRMNode().getState();
    boolean isDraining = state != NodeState.RUNNING && state != NodeState.NEW;
    if (known.capacity == null
        || !isDraining && (known.isDraining || !total.equals(known.capacity))) {
      known.capacity = Resources.clone(total);
      known.isDraining = false;
      String host = node.getNodeID().getHost();
      boolean isSpare =
          settings.hasSpareNodes(label) && settings.spareHosts.matcher(host).matches();
      Node.Builder added =
          Node.newBuilder()
              .setId(known.id)
              .setHost(host)
              .setRack(nodes.rack(node.getRackName()))
              .setCapacity(sizes.ofNode(total))
              .setSpare(isSpare);
      tell(Event.newBuilder().setNodeAdded(added));
    }
    if (isDraining && !known.isDraining) {
      known.isDraining = true;
      tell(Event.newBuilder().setNodeDraining(known.id));
    }
  }
}
