package yarnwise.yarn;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import yarnwise.v1.Ended;
import yarnwise.v1.Event;
import yarnwise.v1.Placement;
import yarnwise.v1.Resize;
import yarnwise.v1.Resources;
import yarnwise.v1.Running;

/**
 * The mirror's containers. It scans a node's running containers, and emits events for those that
 * have started, changed size or ended since the last scan.
 */
final class Containers {
  private final Apps apps;
  private final Sizes sizes;
  private final Consumer<Event.Builder> out;
  private long serial;

  Containers(Apps apps, Sizes sizes, Consumer<Event.Builder> out) {
    this.apps = apps;
    this.sizes = sizes;
    this.out = out;
  }

  /** Records a container, and gives it a number. */
  KnownNode.Held add(RMContainer container, KnownNode node, KnownApp app, Resources size) {
    app.containers++;
    KnownNode.Held held = new KnownNode.Held(++serial, app, size);
    node.containers.put(container, held);
    return held;
  }

  void follow(KnownNode known) {
    long scan = ++serial;
    List<RMContainer> fresh = new ArrayList<>();
    for (RMContainer container : known.node.getCopiedListOfRunningContainers()) {
      KnownNode.Held held = known.containers.get(container);
      if (held == null) {
        // An opportunistic container takes none of the room that Capacity counts.
        if (container.getExecutionType() == ExecutionType.GUARANTEED) {
          fresh.add(container);
        }
        continue;
      }
      held.seenAt = scan;
      if (container.getContainer().getVersion() > 0) {
        followSize(held, container);
      }
    }
    for (Iterator<Map.Entry<RMContainer, KnownNode.Held>> all =
            known.containers.entrySet().iterator();
        all.hasNext(); ) {
      Map.Entry<RMContainer, KnownNode.Held> entry = all.next();
      if (entry.getValue().seenAt != scan) {
        end(entry.getKey(), entry.getValue(), known);
        all.remove();
      }
    }
    for (RMContainer container : fresh) {
      adopt(container, known);
    }
  }

  /** Tells the server that the application whose room is being saved up still holds all of it. */
  void fill(KnownNode known) {
    Resources room = sizes.ofContainer(known.node.getUnallocatedResource());
    boolean hasRoom = room.getMemoryMb() > 0 && room.getVcores() > 0;
    KnownApp owner = hasRoom ? apps.ownerOf(known.savedFrom) : null;
    if (known.filler != null && known.filler.app == owner && known.filler.size.equals(room)) {
      return;
    }
    unfill(known);
    if (hasRoom) {
      owner.containers++;
      known.filler = new KnownNode.Held(++serial, owner, room);
      Placement.Builder placement =
          Placement.newBuilder().setApp(owner.id).setNode(known.id).setStage(0).setSize(room);
      Running.Builder running = Running.newBuilder().setContainer(serial).setPlacement(placement);
      out.accept(Event.newBuilder().setRunning(running));
    }
  }

  void unfill(KnownNode known) {
    if (known.filler != null) {
      out.accept(Event.newBuilder().setEnded(Ended.newBuilder().setContainer(known.filler.id)));
      release(known.filler);
      known.filler = null;
    }
  }

  private void followSize(KnownNode.Held held, RMContainer container) {
    Resources size = sizes.ofContainer(container.getAllocatedResource());
    if (!size.equals(held.size)) {
      held.size = size;
      out.accept(
          Event.newBuilder().setResized(Resize.newBuilder().setContainer(held.id).setSize(size)));
    }
  }

  private void end(RMContainer container, KnownNode.Held held, KnownNode node) {
    Ended.Builder ended = Submissions.ended(container);
    boolean isPreempted = ended.getExitStatus() == ContainerExitStatus.PREEMPTED;
    if (held.isMarkedByMonitor || isPreempted && !held.isPreemptedByServer) {
      node.victim = container;
    }
    out.accept(Event.newBuilder().setEnded(ended.setContainer(held.id)));
    // If the master never collected the container, YARN restores its ask.
    if (container.getContainerRequest() != null) {
      apps.lookAgainAt(held.app);
    }
    release(held);
  }

  void release(KnownNode.Held held) {
    held.app.containers--;
    if (held.app.containers == 0) {
      apps.lookAgainAt(held.app);
    }
  }

  private void adopt(RMContainer container, KnownNode node) {
    KnownApp known = apps.ownerOf(container);
    Placement.Builder placement =
        Placement.newBuilder()
            .setApp(known.id)
            .setNode(node.id)
            .setSize(sizes.ofContainer(container.getAllocatedResource()));
    FiCaSchedulerApp attempt = apps.attempt(known.application);
    if (!container.isAMContainer() && (attempt == null || !attempt.isWaitingForAMContainer())) {
      placement.setStage(Submissions.stage(known.job, container.getAllocatedPriority()));
      known.tasks++;
    }
    KnownNode.Held held = add(container, node, known, placement.getSize());
    Running.Builder running = Running.newBuilder().setContainer(held.id);
    running.setPlacement(placement).setStartTimeMs(container.getCreationTime());
    out.accept(Event.newBuilder().setRunning(running));
    apps.lookAgainAt(known);
  }
}
