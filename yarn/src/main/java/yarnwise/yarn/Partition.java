package yarnwise.yarn;

import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeUpdateSchedulerEvent;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import yarnwise.v1.Decision;
import yarnwise.v1.Hello;

/**
 * Runs the thread that talks to the server about the nodes with one label, or with none. The thread
 * sends what has changed and commits the server's decisions. On any fault it hands these nodes back
 * to Capacity and connects again.
 */
final class Partition {
  static final String NO_LABEL = "";

  private static final Logger LOG = LoggerFactory.getLogger(Partition.class);

  /** The timeout for connecting, for the replay and for shadow mode, while Capacity schedules. */
  private static final long OPENING_MS = 10_000;

  private static final long POLL_MS = 100;

  private final Bridge bridge;
  private final Lock writeLock;
  private final Settings settings;
  private final String label;

  /**
   * The unlabelled partition, or null if this is it. The others connect only to the server that has
   * accepted it, so that none of them takes the last stream that a server allows.
   */
  private final Partition leader;

  private final Inbox inbox = new Inbox();
  private final Thread thread;

  /** The lease's end in System.nanoTime. Capacity takes over then, even if the thread is stuck. */
  private volatile long decidesUntil = System.nanoTime();

  /** The server that has accepted this partition's stream, or null while none has. */
  private volatile String listener;

  private volatile boolean isStopped;

  /** Heartbeats that Capacity has passed over, and that the server has yet to answer. */
  private Set<NodeId> unanswered = Collections.emptySet();

  Partition(Bridge bridge, Lock writeLock, Settings settings, String label, Partition leader) {
    this.bridge = bridge;
    this.writeLock = writeLock;
    this.settings = settings;
    this.label = label;
    this.leader = leader;
    thread = bridge.thread(label, label.isEmpty() ? "yarnwise" : "yarnwise/" + label, this::run);
  }

  void start() {
    thread.start();
  }

  /**
   * Lets the thread finish its turn, since an interrupt could break off one of Hadoop's commits.
   */
  void retire() {
    isStopped = true;
  }

  /** Ends the thread at once, when the whole scheduler stops. */
  void stop() {
    retire();
    thread.interrupt();
  }

  boolean isRunning() {
    return thread.isAlive();
  }

  boolean isCurrentThread() {
    return Thread.currentThread() == thread;
  }

  boolean isDeciding() {
    return decidesUntil - System.nanoTime() > 0;
  }

  boolean awaitIdle(long timeoutMs) throws InterruptedException {
    return inbox.awaitIdle(timeoutMs);
  }

  void heartbeat(NodeId node) {
    if (listener != null) {
      inbox.heartbeat(node);
    }
  }

  void nodeChanged(NodeId node) {
    if (listener != null) {
      inbox.node(node);
    }
  }

  void appChanged(ApplicationId app) {
    if (listener != null) {
      inbox.app(app);
    }
  }

  void markedForPreemption(RMContainer container) {
    if (listener != null) {
      inbox.marked(container);
    }
  }

  private void run() {
    try {
      for (int attempt = 0; !isStopped; attempt++) {
        String server =
            leader == null
                ? settings.servers.get(attempt % settings.servers.size())
                : leader.listener;
        if (server != null && !serveUntilFault(server)) {
          return;
        }
        Thread.sleep(server == null ? POLL_MS : settings.retryMs);
      }
    } catch (InterruptedException stopping) {
      LOG.debug("stopped");
    }
  }

  /** Returns whether to try again. */
  private boolean serveUntilFault(String server) throws InterruptedException {
    String cause;
    boolean isFenced = false;
    try (Stream stream = new Stream(server, settings)) {
      serve(stream, server);
      return false;
    } catch (StatusRuntimeException refusal) {
      cause = server + " failed: " + describe(refusal);
      isFenced = refusal.getStatus().getCode() == Status.Code.ABORTED;
    } catch (ServerFault | IOException fault) {
      cause = server + " failed: " + describe(fault);
    } catch (RuntimeException fault) {
      LOG.error("the plug-in failed", fault);
      cause = "the plug-in failed: " + fault;
    } finally {
      handBack();
    }
    bridge.report(label, "Capacity schedules, since " + cause);
    return !isFenced;
  }

  private static String describe(Exception fault) {
    String own = fault instanceof IOException ? fault.toString() : fault.getMessage();
    return fault.getCause() == null ? own : own + ": " + fault.getCause().getMessage();
  }

  private void serve(Stream stream, String server) throws InterruptedException {
    Hello.Builder hello =
        Hello.newBuilder()
            .setCluster(settings.cluster)
            .setPartition(label)
            .setEpoch(Math.max(0, ResourceManager.getClusterTimeStamp()))
            .setShadow(settings.isShadow)
            .setSizesFixed(true);
    boolean isShadow = stream.greet(hello.build(), OPENING_MS) || settings.isShadow;
    listener = server;
    Grants grants = new Grants(bridge.scheduler, label);
    StockAllocator stock = new StockAllocator(bridge.scheduler, writeLock, grants, label);
    Mirror mirror = new Mirror(bridge.scheduler, stock, settings, label, isShadow);
    mirror.replay();
    List<Decision> first = stream.tell(mirror.takeEvents(), OPENING_MS);
    if (isShadow) {
      String cause = settings.isShadow ? "yarnwise.shadow is set" : "the server is in shadow mode";
      bridge.report(label, "Capacity schedules, and " + server + " listens: " + cause);
      shadow(stream, mirror);
      return;
    }
    Decisions decisions = new Decisions(bridge, writeLock, mirror, grants, settings);
    decisions.carryOut(first);
    renewLease();
    bridge.report(label, server + " schedules");
    schedule(stream, mirror, decisions, new Leftovers(mirror, stock));
  }

  private void shadow(Stream stream, Mirror mirror) throws InterruptedException {
    while (!isStopped) {
      mirror.follow(inbox.take(POLL_MS));
      if (mirror.hasNews()) {
        stream.tell(mirror.takeEvents(), OPENING_MS);
      }
    }
  }

  private void schedule(Stream stream, Mirror mirror, Decisions decisions, Leftovers leftovers)
      throws InterruptedException {
    while (!isStopped) {
      Inbox.Changes changes = inbox.take(decisions.hasRoomToOfferAgain() ? 0 : POLL_MS);
      renewLease();
      decisions.offerAgain(changes);
      unanswered = changes.heartbeats;
      leftovers.serveBeforeServer(changes.heartbeats);
      mirror.follow(changes);
      if (mirror.hasNews()) {
        decisions.carryOut(stream.tell(mirror.takeEvents(), settings.timeoutMs));
      }
      leftovers.serveAfterServer(changes.heartbeats);
      decisions.checkForStall();
    }
  }

  private void renewLease() {
    long leaseMs = 2 * (settings.timeoutMs + POLL_MS);
    decidesUntil = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(leaseMs);
  }

  /** Hands scheduling back to Capacity, and repeats the heartbeats that it passed over. */
  private void handBack() throws InterruptedException {
    boolean wasDeciding = isDeciding() || !unanswered.isEmpty();
    decidesUntil = System.nanoTime();
    listener = null;
    Set<NodeId> nodes = new HashSet<>(unanswered);
    nodes.addAll(inbox.take(0).heartbeats);
    unanswered = Collections.emptySet();
    if (!wasDeciding || isStopped) {
      return;
    }
    RMContext context = bridge.scheduler.getRMContext();
    for (NodeId id : nodes) {
      RMNode node = context.getRMNodes().get(id);
      if (node != null) {
        context.getDispatcher().getEventHandler().handle(new NodeUpdateSchedulerEvent(node));
      }
    }
  }
}
