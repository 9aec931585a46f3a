package yarnwise.lab;

import java.util.Comparator;
import java.util.PriorityQueue;
import org.apache.hadoop.yarn.util.Clock;

/**
 * A clock that jumps from one timer to the next. Hadoop's own threads may read it and set timers.
 */
final class SimulatedTime implements Clock {
  /** Hadoop takes a time of 0 for one that was never set. */
  private static final long START_MS = 1_000_000;

  interface Action {
    void run() throws Exception;
  }

  private static final class Timer {
    long due;
    long serial;
    Action action;
  }

  private final PriorityQueue<Timer> timers =
      new PriorityQueue<>(
          Comparator.<Timer>comparingLong(timer -> timer.due)
              .thenComparingLong(timer -> timer.serial));
  private volatile long elapsedMs;
  private long serial;

  @Override
  public long getTime() {
    return START_MS + elapsedMs;
  }

  long elapsedMs() {
    return elapsedMs;
  }

  synchronized void after(long delayMs, Action action) {
    Timer timer = new Timer();
    timer.due = elapsedMs + delayMs;
    timer.serial = serial++;
    timer.action = action;
    timers.add(timer);
  }

  void every(long firstMs, long periodMs, Action action) {
    after(
        firstMs,
        () -> {
          action.run();
          every(periodMs, periodMs, action);
        });
  }

  void runNext() throws Exception {
    Timer next;
    synchronized (this) {
      next = timers.remove();
    }
    elapsedMs = next.due;
    next.action.run();
  }
}
