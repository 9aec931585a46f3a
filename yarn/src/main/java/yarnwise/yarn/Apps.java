package yarnwise.yarn;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplication;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import yarnwise.v1.Event;
import yarnwise.v1.Finished;
import yarnwise.v1.Progress;
import yarnwise.v1.Submission;
import yarnwise.v1.Submitted;

/**
 * The applications that use the mirror's partition. It compares each with Capacity's state, and
 * emits events for new applications, changed asks and finished applications.
 */
final class Apps {
  /** The time for which an application's asks are hidden after it meets Capacity's limits. */
  private static final long HOLD_MS = 1000;

  private final CapacityScheduler scheduler;
  private final Nodes nodes;
  private final Sizes sizes;
  private final String label;
  private final Consumer<Event.Builder> out;
  private final Map<ApplicationId, KnownApp> apps = new HashMap<>();
  private final Map<Long, KnownApp> appsByNumber = new HashMap<>();

  /** The time at which each application's hold ends, soonest first. */
  private final Map<ApplicationId, Long> held = new LinkedHashMap<>();

  private final Set<ApplicationId> stale = new LinkedHashSet<>();
  private final Set<KnownApp> leftToCapacity = new LinkedHashSet<>();

  /** These have changed queue or priority, so the server's record of them starts part way. */
  private final Set<ApplicationId> moved = new HashSet<>();

  private final long openedAt = System.currentTimeMillis();
  private boolean isReplaying = true;
  private long serial;

  Apps(
      CapacityScheduler scheduler,
      Nodes nodes,
      Sizes sizes,
      String label,
      Consumer<Event.Builder> out) {
    this.scheduler = scheduler;
    this.nodes = nodes;
    this.sizes = sizes;
    this.label = label;
    this.out = out;
  }

  /** Emits events for the changed applications. The first call ends the replay. */
  void follow(Set<ApplicationId> changed) {
    long now = Time.monotonicNow();
    for (Iterator<Map.Entry<ApplicationId, Long>> all = held.entrySet().iterator();
        all.hasNext(); ) {
      Map.Entry<ApplicationId, Long> hold = all.next();
      if (hold.getValue() > now) {
        break;
      }
      stale.add(hold.getKey());
      all.remove();
    }
    changed.addAll(stale);
    stale.clear();
    for (ApplicationId id : changed) {
      follow(id);
    }
    isReplaying = false;
  }

  void sweep(Set<ApplicationId> changed) {
    changed.addAll(apps.keySet());
    scheduler.getSchedulerApplications().keySet().stream().sorted().forEach(changed::add);
    moved.retainAll(scheduler.getSchedulerApplications().keySet());
    for (KnownApp known : new ArrayList<>(apps.values())) {
      Submission now = describe(known.application);
      if (now != null && !now.equals(known.job)) {
        // It has another queue or priority, so it starts again under another number.
        for (KnownNode node : nodes.all()) {
          node.containers.values().removeIf(container -> container.app == known);
        }
        forget(known, false);
        moved.add(known.application);
      }
    }
  }

  void forgetPlaces() {
    for (KnownApp known : apps.values()) {
      known.forgetPlaces();
    }
    stale.addAll(apps.keySet());
  }

  KnownApp ownerOf(RMContainer container) {
    ApplicationId id = container.getApplicationAttemptId().getApplicationId();
    return apps.containsKey(id) ? apps.get(id) : introduce(id, true);
  }

  KnownApp numbered(long number) {
    return appsByNumber.get(number);
  }

  Iterable<KnownApp> all() {
    return apps.values();
  }

  Set<KnownApp> leftToCapacity() {
    return leftToCapacity;
  }

  /** Returns the application's current attempt, or null if none is running. */
  FiCaSchedulerApp attempt(ApplicationId id) {
    SchedulerApplication<FiCaSchedulerApp> app = scheduler.getSchedulerApplications().get(id);
    FiCaSchedulerApp attempt = app == null ? null : app.getCurrentAppAttempt();
    return attempt == null || attempt.isStopped() ? null : attempt;
  }

  void lookAgainAt(KnownApp known) {
    stale.add(known.application);
  }

  /** Hides an application's asks for a while, or the server would offer it the same room again. */
  void hold(KnownApp known) {
    held.putIfAbsent(known.application, Time.monotonicNow() + HOLD_MS);
    known.withdrawAsks(out);
  }

  /** Returns the application's submission, or null if the scheduler does not have it. */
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
    if (job == null) {
      job = Submissions.unknown(id);
    }
    RMApp app = scheduler.getRMContext().getRMApps().get(id);
    // One whose master runs in another partition comes here only when it asks for its tasks.
    boolean isYoungerThanStream =
        attempt != null && app != null && app.getSubmitTime() >= openedAt && !moved.contains(id);
    KnownApp known = new KnownApp(++serial, id, job, label, isNew || isYoungerThanStream);
    apps.put(id, known);
    appsByNumber.put(known.id, known);
    Submitted.Builder submitted = Submitted.newBuilder().setApp(known.id).setSubmission(job);
    if (isReplaying || !isNew) {
      boolean hasGangBegun = known.isGang() && Submissions.hasHadTasks(app);
      submitted.setResumed(
          Progress.newBuilder().addFinishedTasks(hasGangBegun ? job.getStages(0).getTasks() : 0));
    }
    out.accept(Event.newBuilder().setSubmitted(submitted));
    return known;
  }

  private void follow(ApplicationId id) {
    FiCaSchedulerApp attempt = attempt(id);
    KnownApp known = apps.get(id);
    if (attempt == null) {
      if (known != null) {
        known.withdrawAsks(out);
        if (known.containers == 0 && !scheduler.getSchedulerApplications().containsKey(id)) {
          forget(known, known.isSeenFromStart);
        }
      }
      return;
    }
    if (known == null) {
      if (!usesPartition(attempt)) {
        return;
      }
      known = introduce(id, false);
    }
    if (held.containsKey(id) || !known.isActive(attempt)) {
      hold(known);
      return;
    }
    attempt.getWriteLock().lock();
    try {
      known.followAsks(attempt, nodes, sizes, out);
    } finally {
      attempt.getWriteLock().unlock();
    }
    if (known.isLeftToCapacity) {
      leftToCapacity.add(known);
    } else {
      leftToCapacity.remove(known);
    }
  }

  private boolean usesPartition(FiCaSchedulerApp attempt) {
    return label.equals(attempt.getAppAMNodePartitionName())
        || attempt.getAppAttemptResourceUsage().getPending(label).getMemorySize() > 0;
  }

  private void forget(KnownApp known, boolean hasOutcome) {
    apps.remove(known.application);
    appsByNumber.remove(known.id);
    leftToCapacity.remove(known);
    Finished.Builder finished = Finished.newBuilder().setApp(known.id);
    RMApp app = scheduler.getRMContext().getRMApps().get(known.application);
    // The server keeps a job's first outcome, so that must come from where most of its tasks ran.
    if (hasOutcome && app != null && 2 * known.tasks >= Submissions.tasks(app)) {
      finished.setOutcome(Submissions.outcome(app, known.job));
    }
    out.accept(Event.newBuilder().setFinished(finished));
  }
}
