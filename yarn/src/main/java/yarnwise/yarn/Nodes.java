package yarnwise.yarn;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;

/** The numbers by which the server knows nodes and racks. None is used twice. */
final class Nodes {
  private final Map<NodeId, KnownNode> known = new HashMap<>();
  private final Map<Integer, KnownNode> byNumber = new HashMap<>();

  /** A host may have several nodes. */
  private final Map<String, List<KnownNode>> byHost = new HashMap<>();

  private final Map<String, Integer> racks = new HashMap<>();
  private int added;

  KnownNode get(NodeId id) {
    return known.get(id);
  }

  KnownNode numbered(int number) {
    return byNumber.get(number);
  }

  Collection<KnownNode> all() {
    return known.values();
  }

  List<KnownNode> onHost(String host) {
    return byHost.getOrDefault(host, Collections.emptyList());
  }

  /** Null for a name that is no rack. */
  Integer rack(String name) {
    return racks.get(name);
  }

  KnownNode add(FiCaSchedulerNode node) {
    KnownNode fresh = new KnownNode(added++, node);
    known.put(node.getNodeID(), fresh);
    byNumber.put(fresh.id, fresh);
    byHost.computeIfAbsent(node.getNodeName(), host -> new ArrayList<>()).add(fresh);
    racks.putIfAbsent(node.getRackName(), racks.size());
    return fresh;
  }

  void remove(KnownNode gone) {
    known.remove(gone.node.getNodeID());
    byNumber.remove(gone.id);
    byHost.computeIfPresent(
        gone.node.getNodeName(), (host, all) -> all.remove(gone) && all.isEmpty() ? null : all);
  }
}
