package yarnwise.yarn;

import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceInformation;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator;
import yarnwise.v1.Resources;

/** Converts YARN's resources to the server's, counting them as Capacity's calculator does. */
final class Sizes {
  private static final int FIRST_OTHER_KIND = 2;
  private static final int MOST_FPGAS = 64;

  private final boolean countsOnlyMemory;
  private final Resource minimum;

  Sizes(CapacityScheduler scheduler) {
    countsOnlyMemory = scheduler.getResourceCalculator() instanceof DefaultResourceCalculator;
    minimum = scheduler.getMinimumResourceCapability();
  }

  Resources ofContainer(Resource size) {
    return of(size, vcores(size));
  }

  boolean isSame(Resource size, Resources told) {
    return size.getMemorySize() == told.getMemoryMb()
        && vcores(size) == told.getVcores()
        && fpgas(size) == told.getFpgas();
  }

  boolean countsOnlyMemory() {
    return countsOnlyMemory;
  }

  /** Where only memory counts, the server uses a node's vcores only to spread tasks. */
  Resources ofNode(Resource size) {
    return of(size, size.getVirtualCores());
  }

  /** Vcores must not limit how much a spare node is taken to hold, where they limit no node. */
  Resources ofSpareNode(Resource size) {
    long slots = size.getMemorySize() / minimum.getMemorySize();
    return of(size, countsOnlyMemory ? slots : size.getVirtualCores());
  }

  /** Returns whether the size has a resource that the server does not know, such as GPUs. */
  boolean isForeign(Resource size) {
    ResourceInformation[] kinds = size.getResources();
    for (int at = FIRST_OTHER_KIND; at < kinds.length && !countsOnlyMemory; at++) {
      if (kinds[at].getValue() > 0 && !isFpga(kinds[at])) {
        return true;
      }
    }
    return false;
  }

  private Resources of(Resource size, long vcores) {
    return Resources.newBuilder()
        .setMemoryMb(size.getMemorySize())
        .setVcores(vcores)
        .setFpgas(fpgas(size))
        .build();
  }

  private long vcores(Resource container) {
    return countsOnlyMemory ? 1 : container.getVirtualCores();
  }

  private long fpgas(Resource size) {
    ResourceInformation[] kinds = size.getResources();
    for (int at = FIRST_OTHER_KIND; at < kinds.length && !countsOnlyMemory; at++) {
      if (isFpga(kinds[at])) {
        return Math.min(kinds[at].getValue(), MOST_FPGAS);
      }
    }
    return 0;
  }

  private static boolean isFpga(ResourceInformation kind) {
    return kind.getName().equals(ResourceInformation.FPGA_URI);
  }
}
