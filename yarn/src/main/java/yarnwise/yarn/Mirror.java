package yarnwise.yarn;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.Lock;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplication;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.util.resource.Resources;
import yarnwise.v1.Config;
import yarnwise.v1.Ended;
import yarnwise.v1.Event;
import yarnwise.v1.Finished;
import yarnwise.v1.Node;
import yarnwise.v1.Placement;
import yarnwise.v1.Progress;
import yarnwise.v1.Resize;
import yarnwise.v1.Running;
import yarnwise.v1.Submission;
import yarnwise.v1.Submitted;

/**
 * What one stream has been told. Events come from comparing that with Capacity's state as it is
 * now, so a change that no hook reported is only late, and never lost.
 */
final class Mirror {
  /** The server reviews its plans at most so often, and only when it hears from us. */
  private static final long TICK_MS = 1000;

  private static final long SWEEP_MS = 10_000;

  /** Before an application that Capacity's limits have stopped asks again. */
  private static final long HOLD_MS = 1000;

  final Nodes nodes = new Nodes();
  final Sizes sizes;

  private final CapacityScheduler scheduler;
  private final Lock writeLock;
  private final Settings settings;
  private final boolean isShadow;
  private final Map<ApplicationId, Object> gangLocks;
  private final Map<ApplicationId, KnownApp> apps = new HashMap<>();
  private final Map<Long, KnownApp> appsByNumber = new HashMap<>();

  /** Until when, soonest first. */
  private final Map<ApplicationId, Long> held = new LinkedHashMap<>();

  private final Set<ApplicationId> stale = new LinkedHashSet<>();
  private final Set<KnownApp> leftToCapacity = new LinkedHashSet<>();
  private final Set<NodeId> staleNodes = new LinkedHashSet<>();
  private Set<NodeId> lastOffered = new LinkedHashSet<>();
  private List<Event> events = new ArrayList<>();
  private Config config;
  private boolean isReplaying;
  private boolean hasNewNodes;
  private long serial;
  private long toldAt;
  private long sweptAt;

  Mirror(
      CapacityScheduler scheduler,
      Lock writeLock,
      Settings settings,
      boolean isShadow,
      Map<ApplicationId, Object> gangLocks) {
    this.scheduler = scheduler;
    this.writeLock = writeLock;
    this.settings = settings;
    this.isShadow = isShadow;
    this.gangLocks = gangLocks;
    sizes = new Sizes(scheduler);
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
    changes.nodes.forEach(this::followNode);
    if (hasNewNodes) {
      hasNewNodes = false;
      apps.values().forEach(KnownApp::forgetPlaces);
      stale.addAll(apps.keySet());
      followRules();
    }
    for (Iterator<Map.Entry<ApplicationId, Long>> all = held.entrySet().iterator();
        all.hasNext(); ) {
      Map.Entry<ApplicationId, Long> hold = all.next();
      if (hold.getValue() > now) {
        break;
      }
      stale.add(hold.getKey());
      all.remove();
    }
    changes.apps.addAll(stale);
    stale.clear();
    changes.apps.forEach(this::followApp);
    for (NodeId id : changes.heartbeats) {
      KnownNode known = nodes.get(id);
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

  KnownApp app(long number) {
    return appsByNumber.get(number);
  }

  Iterable<KnownApp> apps() {
    return apps.values();
  }

  Set<KnownApp> leftToCapacity() {
    return leftToCapacity;
  }

  /** Null once it has ended. */
  FiCaSchedulerApp attempt(ApplicationId id) {
    SchedulerApplication<FiCaSchedulerApp> app = scheduler.getSchedulerApplications().get(id);
    FiCaSchedulerApp attempt = app == null ? null : app.getCurrentAppAttempt();
    return attempt == null || attempt.isStopped() ? null : attempt;
  }

  void lookAgainAt(KnownApp known) {
    stale.add(known.application);
  }

  void lookAgainAt(NodeId node) {
    staleNodes.add(node);
  }

  Set<NodeId> lastOffered() {
    return lastOffered;
  }

  Object deliveryLock(KnownApp known) {
    return gangLocks.getOrDefault(known.application, known);
  }

  /** Hides its asks for a while, or the server would offer it the same room again. */
  void hold(KnownApp known) {
    held.putIfAbsent(known.application, Time.monotonicNow() + HOLD_MS);
    known.withdrawAsks(this::tell);
  }

  /** Returns the container's number. */
  long add(RMContainer container, KnownNode node, KnownApp app) {
    app.containers++;
    node.containers.put(
        container,
        new KnownNode.Held(++serial, app, sizes.ofContainer(container.getAllocatedResource())));
    return serial;
  }

  /** After a restart, Capacity waits for nodes to report what they are running. */
  boolean isOpen(KnownNode known) {
    boolean isRecovering =
        scheduler.getRMContext().isWorkPreservingRecoveryEnabled()
            && !scheduler.getRMContext().isSchedulerReadyForAllocatingContainers();
    return !isRecovering
        && !known.isDraining
        && Resources.fitsIn(
            scheduler.getResourceCalculator(),
            scheduler.getMinimumResourceCapability(),
            known.node.getUnallocatedResource());
  }

  private void sweep(Inbox.Changes changes) {
    followRules();
    nodes.all().forEach(known -> changes.nodes.add(known.node.getNodeID()));
    scheduler.getAllNodes().forEach(node -> changes.nodes.add(node.getNodeID()));
    changes.apps.addAll(apps.keySet());
    scheduler.getSchedulerApplications().keySet().stream().sorted().forEach(changes.apps::add);
    for (KnownApp known : new ArrayList<>(apps.values())) {
      Submission now = describe(known.application);
      if (now != null && !now.equals(known.job)) {
        // It has another queue or priority, so it starts again under another number.
        nodes.all().forEach(node -> node.containers.values().removeIf(one -> one.app == known));
        forget(known, false);
      }
    }
  }

  private void followRules() {
    Config now = Rules.of(scheduler, sizes, settings);
    if (!now.equals(config)) {
      config = now;
      tell(Event.newBuilder().setConfigured(now));
    }
  }

  private void followNode(NodeId id) {
    FiCaSchedulerNode node = scheduler.getNode(id);
    boolean isOurs = node != null && node.getPartition().isEmpty();
    KnownNode known = nodes.get(id);
    if (known != null && (!isOurs || known.node != node)) {
      known.containers.values().forEach(this::release);
      nodes.remove(known);
      tell(Event.newBuilder().setNodeRemoved(known.id));
      known = null;
    }
    if (isOurs) {
      hasNewNodes |= known == null;
      known = known == null ? nodes.add(node) : known;
      followCapacity(known);
      followContainers(known);
      if (node.getReservedContainer() != null && !isShadow && !isReplaying) {
        unreserve(node);
      }
    }
  }

  /** It is left from Capacity's turn. The server makes reservations of its own. */
  private void unreserve(FiCaSchedulerNode node) {
    writeLock.lock();
    try {
      RMContainer reserved = node.getReservedContainer();
      if (reserved != null) {
        scheduler.killReservedContainer(reserved);
      }
    } finally {
      writeLock.unlock();
    }
  }

  private void followCapacity(KnownNode known) {
    FiCaSchedulerNode node = known.node;
    yarnwise.v1.Resources capacity = sizes.ofNode(node.getTotalResource());
    NodeState state = node.getRMNode().getState();
    boolean isDraining = state != NodeState.RUNNING && state != NodeState.NEW;
    if (known.capacity == null
        || !isDraining && (known.isDraining || !capacity.equals(known.capacity))) {
      known.capacity = capacity;
      known.isDraining = false;
      String host = node.getNodeID().getHost();
      tell(
          Event.newBuilder()
              .setNodeAdded(
                  Node.newBuilder()
                      .setId(known.id)
                      .setHost(host)
                      .setRack(nodes.rack(node.getRackName()))
                      .setCapacity(capacity)
                      .setSpare(
                          settings.spareNodes > 0 && settings.spareHosts.matcher(host).matches())));
    }
    if (isDraining && !known.isDraining) {
      known.isDraining = true;
      tell(Event.newBuilder().setNodeDraining(known.id));
    }
  }

  private void followContainers(KnownNode known) {
    long look = ++serial;
    List<RMContainer> fresh = new ArrayList<>();
    for (RMContainer container : known.node.getCopiedListOfRunningContainers()) {
      KnownNode.Held one = known.containers.get(container);
      if (one == null) {
        // An opportunistic one takes none of the room that Capacity counts.
        if (container.getExecutionType() == ExecutionType.GUARANTEED) {
          fresh.add(container);
        }
        continue;
      }
      one.seenAt = look;
      if (container.getContainer().getVersion() > 0) {
        followSize(one, container);
      }
    }
    for (Iterator<Map.Entry<RMContainer, KnownNode.Held>> all =
            known.containers.entrySet().iterator();
        all.hasNext(); ) {
      Map.Entry<RMContainer, KnownNode.Held> entry = all.next();
      if (entry.getValue().seenAt != look) {
        end(entry.getKey(), entry.getValue());
        all.remove();
      }
    }
    fresh.forEach(container -> adopt(container, known));
  }

  private void followSize(KnownNode.Held one, RMContainer container) {
    yarnwise.v1.Resources size = sizes.ofContainer(container.getAllocatedResource());
    if (!size.equals(one.size)) {
      one.size = size;
      tell(Event.newBuilder().setResized(Resize.newBuilder().setContainer(one.id).setSize(size)));
    }
  }

  private void end(RMContainer container, KnownNode.Held one) {
    Ended.Builder ended = Ended.newBuilder().setContainer(one.id);
    tell(
        Event.newBuilder()
            .setEnded(ended.setExit(Submissions.exit(container.getContainerExitStatus()))));
    // One that was never collected is asked for again.
    if (container.getContainerRequest() != null) {
      lookAgainAt(one.app);
    }
    release(one);
  }

  private void release(KnownNode.Held one) {
    if (--one.app.containers == 0) {
      lookAgainAt(one.app);
    }
  }

  private void adopt(RMContainer container, KnownNode node) {
    ApplicationId id = container.getApplicationAttemptId().getApplicationId();
    KnownApp known = apps.containsKey(id) ? apps.get(id) : introduce(id, true);
    Placement.Builder placement =
        Placement.newBuilder()
            .setApp(known.id)
            .setNode(node.id)
            .setSize(sizes.ofContainer(container.getAllocatedResource()));
    FiCaSchedulerApp attempt = attempt(id);
    if (!container.isAMContainer() && (attempt == null || !attempt.isWaitingForAMContainer())) {
      placement.setStage(Submissions.stage(known.job, container.getAllocatedPriority()));
    }
    Running.Builder running = Running.newBuilder().setContainer(add(container, node, known));
    tell(
        Event.newBuilder()
            .setRunning(
                running.setPlacement(placement).setStartTimeMs(container.getCreationTime())));
    lookAgainAt(known);
  }

  /** Null unless the scheduler has it. */
  private Submission describe(ApplicationId id) {
    SchedulerApplication<FiCaSchedulerApp> scheduled = scheduler.getSchedulerApplications().get(id);
    RMApp app = scheduler.getRMContext().getRMApps().get(id);
    if (scheduled == null || app == null) {
      return null;
    }
    int priority = scheduled.getPriority() == null ? 0 : scheduled.getPriority().getPriority();
    return Submissions.of(app, ((CSQueue) scheduled.getQueue()).getQueuePath(), priority);
  }

  private KnownApp introduce(ApplicationId id, boolean hasContainers) {
    Submission job = describe(id);
    FiCaSchedulerApp attempt = attempt(id);
    boolean isNew =
        job != null
            && attempt != null
            && (attempt.isWaitingForAMContainer()
                || !hasContainers && attempt.getLiveContainers().isEmpty());
    // A container holds its room until its node reports, which may be after its application has
    // gone.
    job = job == null ? Submissions.unknown(id) : job;
    KnownApp known = new KnownApp(++serial, id, job, isNew);
    apps.put(id, known);
    appsByNumber.put(known.id, known);
    if (known.isGang()) {
      gangLocks.putIfAbsent(id, new Object());
    }
    Submitted.Builder submitted = Submitted.newBuilder().setApp(known.id).setSubmission(job);
    if (isReplaying || !isNew) {
      RMApp app = scheduler.getRMContext().getRMApps().get(id);
      boolean hasGangBegun = known.isGang() && Submissions.hasHadTasks(app);
      submitted.setResumed(
          Progress.newBuilder().addFinishedTasks(hasGangBegun ? job.getStages(0).getTasks() : 0));
    }
    tell(Event.newBuilder().setSubmitted(submitted));
    return known;
  }

  private void followApp(ApplicationId id) {
    FiCaSchedulerApp attempt = attempt(id);
    KnownApp known = apps.get(id);
    if (attempt == null) {
      if (known != null) {
        known.withdrawAsks(this::tell);
        if (known.containers == 0 && !scheduler.getSchedulerApplications().containsKey(id)) {
          forget(known, known.isSeenFromStart);
        }
      }
      return;
    }
    known = known == null ? introduce(id, false) : known;
    if (held.containsKey(id) || !Grants.isActive(attempt)) {
      hold(known);
      return;
    }
    attempt.getWriteLock().lock();
    try {
      known.followAsks(attempt, nodes, sizes, this::tell);
    } finally {
      attempt.getWriteLock().unlock();
    }
    if (known.isLeftToCapacity) {
      leftToCapacity.add(known);
    } else {
      leftToCapacity.remove(known);
    }
  }

  private void forget(KnownApp known, boolean hasOutcome) {
    apps.remove(known.application);
    appsByNumber.remove(known.id);
    gangLocks.remove(known.application);
    leftToCapacity.remove(known);
    Finished.Builder finished = Finished.newBuilder().setApp(known.id);
    RMApp app = scheduler.getRMContext().getRMApps().get(known.application);
    if (hasOutcome && app != null) {
      finished.setOutcome(Submissions.outcome(app, known.job));
    }
    tell(Event.newBuilder().setFinished(finished));
  }
}
