package yarnwise.yarn;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.LeafQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.QueueCapacities;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.UsersManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;

/**
 * Reads Capacity's queues in a way that links on every Hadoop. In 3.4 leaf queues got another base
 * class and the user limit another type, so two methods are found by name.
 */
final class Queues {
  private static final String ANY_LABEL = "*";

  private static final List<String> MISSING = new ArrayList<>();
  private static final Method ACTIVE_APPS = find(LeafQueue.class, "getApplications");
  private static final Method USER_LIMIT = find(UsersManager.class, "getUserLimit");

  private Queues() {}

  /** Describes those of the methods found by name that this Hadoop lacks. */
  static List<String> missing() {
    return MISSING;
  }

  static CSQueue of(FiCaSchedulerApp attempt) {
    return (CSQueue) attempt.getQueue();
  }

  static List<CSQueue> children(CSQueue queue) {
    List<CSQueue> children = queue.getChildQueues();
    return children == null ? Collections.emptyList() : children;
  }

  /** Returns null for a parent queue. */
  static UsersManager users(CSQueue queue) {
    return (UsersManager) queue.getAbstractUsersManager();
  }

  static float minimumUserLimitPercent(UsersManager users) {
    return ((Number) call(USER_LIMIT, users)).floatValue();
  }

  /** Capacity keeps an application pending while masters hold their share, or too many run. */
  static boolean isActive(FiCaSchedulerApp attempt) {
    return ((Collection<?>) call(ACTIVE_APPS, of(attempt))).contains(attempt);
  }

  /** Returns whether the queue and all above it have access to the nodes with this label. */
  static boolean mayUse(CSQueue queue, String label) {
    if (label.isEmpty() || queue == null) {
      return true;
    }
    Set<String> labels = queue.getAccessibleNodeLabels();
    return labels != null
        && (labels.contains(ANY_LABEL) || labels.contains(label))
        && mayUse(queue.getParent(), label);
  }

  static boolean isBelowGuarantee(CSQueue queue, String label) {
    QueueCapacities shares = queue.getQueueCapacities();
    return shares.getAbsoluteUsedCapacity(label) < shares.getAbsoluteCapacity(label);
  }

  static boolean hasPending(CSQueue queue, String label) {
    return queue.getQueueResourceUsage().getPending(label).getMemorySize() > 0;
  }

  /** Returns whether any leaf under this queue asks for more while it is below its guarantee. */
  static boolean hasStarvedLeaf(CSQueue queue, String label) {
    if (users(queue) != null) {
      return hasPending(queue, label) && isBelowGuarantee(queue, label);
    }
    return children(queue).stream().anyMatch(child -> hasStarvedLeaf(child, label));
  }

  private static Method find(Class<?> owner, String name) {
    try {
      return owner.getMethod(name);
    } catch (NoSuchMethodException absent) {
      MISSING.add("method " + owner.getSimpleName() + "." + name + "()");
      return null;
    }
  }

  private static Object call(Method method, Object target) {
    try {
      return method.invoke(target);
    } catch (ReflectiveOperationException fault) {
      throw new IllegalStateException(method + " failed", fault);
    }
  }
}
