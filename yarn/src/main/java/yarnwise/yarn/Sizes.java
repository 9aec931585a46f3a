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
    return of(size, countsOnlyMemory ? 1 : size.getVirtualCores());
  }

  boolean isSame(Resource size, Resources told) {
    Resources own = ofContainer(size);
    return own.getMemoryMb() == told.getMemoryMb()
        && own.getVcores() == told.getVcores()
        && own.getFpgas() == told.getFpgas();
  }

  /** Where only memory counts, a node has a vcore for each container that it could hold. */
  Resources ofNode(Resource size) {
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
    Resources.Builder amount =
        Resources.newBuilder().setMemoryMb(size.getMemorySize()).setVcores(vcores);
    ResourceInformation[] kinds = size.getResources();
    for (int at = FIRST_OTHER_KIND; at < kinds.length && !countsOnlyMemory; at++) {
      if (isFpga(kinds[at])) {
        amount.setFpgas(Math.min(kinds[at].getValue(), MOST_FPGAS));
      }
    }
    return amount.build();
  }

  private static boolean isFpga(ResourceInformation kind) {
    return kind.getName().equals(ResourceInformation.FPGA_URI);
  }
}
