package yarnwise.yarn;

import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacitySchedulerConfiguration;

/** When the plug-in must only listen. */
final class Shadow {
  /** It commits through the ResourceManager's internals, which change between versions. */
  private static final String TESTED_VERSION = "3.4.1";

  private Shadow() {}

  /** Null if it may schedule. */
  static String reason(Settings settings, CapacitySchedulerConfiguration capacity, String version) {
    if (settings.isShadow) {
      return "yarnwise.shadow is set";
    } else if (!version.equals(TESTED_VERSION)) {
      return "this is Hadoop " + version + ", and the plug-in is tested on " + TESTED_VERSION;
    } else if (capacity.getBoolean(
        CapacitySchedulerConfiguration.SCHEDULE_ASYNCHRONOUSLY_ENABLE, false)) {
      return "Capacity schedules asynchronously";
    } else if (capacity.getLazyPreemptionEnabled()) {
      return "lazy preemption needs Capacity's own allocation";
    }
    return null;
  }
}
