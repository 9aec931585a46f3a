package yarnwise.yarn;

import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.Lock;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.NodeType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.util.resource.Resources;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import yarnwise.v1.Confirmed;
import yarnwise.v1.Decision;
import yarnwise.v1.Event;
import yarnwise.v1.Group;
import yarnwise.v1.Placement;
import yarnwise.v1.Refuse;

/**
 * Carries out the server's decisions as far as Capacity allows, and detects a server that stalls or
 * keeps proposing what cannot be granted.
 */
final class Decisions {
  private static final Logger LOG = LoggerFactory.getLogger(Decisions.class);

  /** One reply with only stale proposals is a race. This many in a row are a fault. */
  private static final int MOST_USELESS_REPLIES = 5;

  /**
   * The most groups that are committed under one hold of the scheduler's lock. Taking it for each
   * would make this thread and Hadoop's wake each other for every container. Capacity itself holds
   * it for up to 100.
   */
  private static final int MOST_GROUPS_AT_ONCE = 100;

  private enum Verdict {
    GRANTED,
    /** A queue's or a user's limit forbids it. The server does not fully know these limits. */
    LIMITED,
    /** The application no longer wants it there, or the node has no room. */
    STALE
  }

  /** One container of a proposed group. */
  private static final class Member {
    Placement placement;
    KnownAsk ask;
    KnownNode node;
    Resource size;
    NodeType level;
    RMContainer container;
  }

  /** A proposed group, with those of its members that the mirror knows. */
  private static final class Proposal {
    Group group;
    KnownApp app;
    List<Member> members;
    Verdict verdict = Verdict.STALE;
  }

  private final Bridge bridge;
  private final CapacityScheduler scheduler;
  private final Lock writeLock;
  private final Mirror mirror;
  private final Grants grants;
  private final Settings settings;
  private final Set<NodeId> unfilled = new HashSet<>();
  private int uselessReplies;
  private long usefulAt = Time.monotonicNow();

  Decisions(Bridge bridge, Lock writeLock, Mirror mirror, Grants grants, Settings settings) {
    this.bridge = bridge;
    this.writeLock = writeLock;
    this.mirror = mirror;
    this.grants = grants;
    this.settings = settings;
    scheduler = bridge.scheduler;
  }

  boolean hasRoomToOfferAgain() {
    return !unfilled.isEmpty();
  }

  /** Offers the nodes of rejected proposals again, without waiting for their next heartbeats. */
  void offerAgain(Inbox.Changes changes) {
    changes.heartbeats.addAll(unfilled);
    unfilled.clear();
  }

  /**
   * Carries out placements, refusals and preemptions. It ignores the other decisions, since sizes
   * are set at submission and elastic stages need a master that reports its load.
   */
  void carryOut(List<Decision> decisions) {
    Set<Verdict> verdicts = EnumSet.noneOf(Verdict.class);
    List<Proposal> batch = new ArrayList<>();
    for (Decision decision : decisions) {
      boolean isSingle = decision.hasPlace() && decision.getPlace().getPlacementsCount() <= 1;
      if (!isSingle || batch.size() == MOST_GROUPS_AT_ONCE) {
        place(batch, verdicts);
        batch.clear();
      }
      if (isSingle) {
        batch.add(read(decision.getPlace()));
      } else if (decision.hasPlace()) {
        placeGang(read(decision.getPlace()), verdicts);
      } else if (decision.hasRefuse()) {
        refuse(decision.getRefuse());
      } else if (decision.hasPreempt()) {
        preempt(decision.getPreempt());
      }
    }
    place(batch, verdicts);
    uselessReplies = verdicts.equals(EnumSet.of(Verdict.STALE)) ? uselessReplies + 1 : 0;
    if (uselessReplies >= MOST_USELESS_REPLIES) {
      throw new ServerFault("it keeps proposing containers that cannot be granted");
    }
    if (verdicts.contains(Verdict.GRANTED)) {
      usefulAt = Time.monotonicNow();
    }
  }

  /**
   * Throws if jobs have waited long while half of the partition is idle. Only a gang's reservation
   * is a reason for that.
   */
  void checkForStall() {
    if (Time.monotonicNow() - usefulAt < settings.stallMs) {
      return;
    }
    usefulAt = Time.monotonicNow();
    boolean isWaiting = false;
    for (KnownApp app : mirror.apps.all()) {
      if (app.asksForWholeGang()) {
        return;
      }
      isWaiting |= app.isPending() && usefulAt - app.waitingSince >= settings.stallMs;
    }
    float used = scheduler.getRootQueue().getQueueCapacities().getUsedCapacity(mirror.label);
    if (isWaiting && used < 0.5 && !mirror.nodes.all().isEmpty()) {
      throw new ServerFault("it places nothing, though jobs wait and half of the cluster is free");
    }
  }

  private Proposal read(Group group) {
    Proposal proposal = new Proposal();
    proposal.group = group;
    proposal.members = new ArrayList<>(group.getPlacementsCount());
    KnownApp app =
        group.getPlacementsCount() == 0
            ? null
            : mirror.apps.numbered(group.getPlacements(0).getApp());
    proposal.app = app;
    for (Placement placement : group.getPlacementsList()) {
      Member member = new Member();
      member.placement = placement;
      member.ask =
          app == null || placement.getApp() != app.id ? null : app.ask(placement.getPriority());
      member.node = mirror.nodes.numbered(placement.getNode());
      if (member.ask != null && member.node != null) {
        member.ask.proposedOn(member.node.node);
        proposal.members.add(member);
      }
    }
    return proposal;
  }

  private void placeGang(Proposal gang, Set<Verdict> verdicts) {
    synchronized (gang.app == null ? gang : bridge.deliveryLock(gang.app.application)) {
      place(Collections.singletonList(gang), verdicts);
    }
  }

  /** Commits the proposals, and answers them once Hadoop's threads can go on. */
  private void place(List<Proposal> proposals, Set<Verdict> verdicts) {
    if (proposals.isEmpty()) {
      return;
    }
    writeLock.lock();
    try {
      for (Proposal proposal : proposals) {
        if (proposal.app != null
            && proposal.members.size() == proposal.group.getPlacementsCount()) {
          proposal.verdict = commit(proposal.app, proposal.members);
        }
      }
    } finally {
      writeLock.unlock();
    }
    for (Proposal proposal : proposals) {
      verdicts.add(proposal.verdict);
      if (proposal.verdict == Verdict.GRANTED) {
        confirm(proposal.group, proposal.app, proposal.members);
      } else {
        reject(proposal.group, proposal.app, proposal.members, proposal.verdict);
      }
    }
  }

  private void confirm(Group group, KnownApp app, List<Member> members) {
    Confirmed.Builder confirmed = Confirmed.newBuilder().setGroup(group.getId());
    for (Member member : members) {
      member.ask.confirmed();
      app.tasks += member.ask.heading.hasStage() ? 1 : 0;
      confirmed.addContainers(
          mirror.containers.add(member.container, member.node, app, member.placement.getSize()).id);
    }
    mirror.tell(Event.newBuilder().setConfirmed(confirmed));
  }

  private void reject(Group group, KnownApp app, List<Member> members, Verdict verdict) {
    mirror.tell(Event.newBuilder().setRejected(group.getId()));
    for (Member member : members) {
      unfilled.add(member.node.node.getNodeID());
    }
    if (members.isEmpty()) {
      unfilled.addAll(mirror.lastOffered());
    }
    if (verdict == Verdict.LIMITED) {
      if (members.size() > 1 && !app.wasLimitLogged) {
        app.wasLimitLogged = true;
        LOG.warn(
            "the gang of {} waits for room within its queue's and its user's limits",
            app.application);
      }
      mirror.apps.hold(app);
    } else if (app != null) {
      mirror.apps.lookAgainAt(app);
    }
  }

  private Verdict commit(KnownApp app, List<Member> members) {
    FiCaSchedulerApp attempt = mirror.apps.attempt(app.application);
    if (attempt == null) {
      return Verdict.STALE;
    }
    for (Member member : members) {
      if (!isWantedAndFits(attempt, member)) {
        return Verdict.STALE;
      }
    }
    if (!app.isActive(attempt) || !Queues.mayUse(Queues.of(attempt), mirror.label)) {
      return Verdict.LIMITED;
    }
    Verdict verdict;
    if (members.size() > 1) {
      verdict = commitGang(attempt, members);
    } else {
      verdict = grant(attempt, members.get(0)) ? Verdict.GRANTED : Verdict.LIMITED;
    }
    if (verdict == Verdict.GRANTED) {
      bridge.placedByServer.addAndGet(members.size());
    }
    return verdict;
  }

  private Verdict commitGang(FiCaSchedulerApp attempt, List<Member> members) {
    Map<KnownNode, Resource> taken = new HashMap<>();
    Map<KnownAsk, Integer> counts = new HashMap<>();
    Resource total = Resources.createResource(0, 0);
    for (Member member : members) {
      int count = counts.merge(member.ask, 1, Integer::sum);
      Resource onNode = taken.merge(member.node, member.size, Resources::add);
      if (count > attempt.getOutstandingAsksCount(member.ask.key)
          || !grants.fits(onNode, member.node.node.getUnallocatedResource())) {
        return Verdict.STALE;
      }
      Resources.addTo(total, member.size);
    }
    if (!grants.hasHeadroom(attempt, total, members.get(members.size() - 1).size)) {
      return Verdict.LIMITED;
    }
    List<RMContainer> granted = new ArrayList<>();
    for (Member member : members) {
      // The members before it may have used up the count for its node or its rack.
      member.level = Grants.level(attempt, member.ask.key, member.node.node);
      if (member.level == null || !grant(attempt, member)) {
        grants.takeBack(granted);
        return Verdict.LIMITED;
      }
      granted.add(member.container);
    }
    return Verdict.GRANTED;
  }

  private boolean grant(FiCaSchedulerApp attempt, Member member) {
    member.container =
        grants.commit(attempt, member.ask.key, member.node.node, member.level, member.size);
    return member.container != null;
  }

  /**
   * Returns whether a member by itself is still wanted and fits its node. It also sets the member's
   * level and its size, which comes from the ask and never from the server.
   */
  private boolean isWantedAndFits(FiCaSchedulerApp attempt, Member member) {
    FiCaSchedulerNode node = member.node.node;
    member.size =
        attempt.getPendingAsk(member.ask.key, ResourceRequest.ANY).getPerAllocationResource();
    member.level = Grants.level(attempt, member.ask.key, node);
    return member.level != null
        && mirror.sizes.isSame(member.size, member.placement.getSize())
        && grants.isInPartition(node)
        && mirror.isOpen(member.node)
        && grants.fits(member.size, node.getUnallocatedResource());
  }

  /** Leaves a refused application to Capacity, so that the server can never end a job. */
  private void refuse(Refuse refusal) {
    KnownApp app = mirror.apps.numbered(refusal.getApp());
    if (app != null) {
      LOG.warn("{} is left to Capacity: {}", app.application, refusal.getReason().getText());
      app.isRefused = true;
      mirror.apps.lookAgainAt(app);
    }
  }

  /** Preempts a container, unless it is a master, whose job would have to start again. */
  private void preempt(long number) {
    for (KnownNode node : mirror.nodes.all()) {
      for (Map.Entry<RMContainer, KnownNode.Held> entry : node.containers.entrySet()) {
        RMContainer container = entry.getKey();
        if (entry.getValue().id == number && !container.isAMContainer()) {
          entry.getValue().isPreemptedByServer = true;
          writeLock.lock();
          try {
            grants.preempt(container);
          } finally {
            writeLock.unlock();
          }
        }
      }
    }
  }
}
