package yarnwise.yarn;

import java.io.UnsupportedEncodingException;
import java.net.URLDecoder;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import yarnwise.v1.Ended;
import yarnwise.v1.Exit;
import yarnwise.v1.Framework;
import yarnwise.v1.JobStatus;
import yarnwise.v1.Outcome;
import yarnwise.v1.StageOutcome;
import yarnwise.v1.StageRequest;
import yarnwise.v1.Submission;

/**
 * Builds the messages that describe a job from what a ResourceManager knows: its name, type and
 * tags, and how it and its containers ended.
 */
final class Submissions {
  private static final String NAME_TAG = "yarnwise.name=";
  private static final String TASK_TAG = "yarnwise.task=";
  private static final String FEATURES_TAG = "yarnwise.features=";
  private static final String GANG_TAG = "yarnwise.gang=";
  private static final String BITSTREAM_TAG = "yarnwise.bitstream=";
  private static final int LARGEST_GANG = 100_000;
  private static final int LONGEST_TEXT = 4096;
  private static final int MOST_FEATURES = 8;
  private static final int LONGEST_FEATURES_TAG = 100;
  private static final int REDUCE_PRIORITY = 10;

  private Submissions() {}

  static Submission of(RMApp app, String queue, int priority) {
    Framework framework = framework(app.getApplicationType());
    Submission.Builder job =
        Submission.newBuilder()
            .setJobId(app.getApplicationId().toString())
            .setName(name(app))
            .setWorkflowTask(decoded(tag(app, TASK_TAG)))
            .putAllFeatures(features(app.getApplicationTags()))
            .setUser(shortened(app.getUser()))
            .setQueue(queue)
            .setFramework(framework)
            .setSubmitTimeMs(app.getSubmitTime())
            .setPriority(Math.max(0, priority));
    // Each ask says for itself whether it wants a device.
    StageRequest.Builder stage =
        StageRequest.newBuilder().setBitstream(tag(app, BITSTREAM_TAG)).setFpgas(0);
    StageRequest.Builder first = stage.clone();
    int gang = gangSize(app);
    if (gang > 0) {
      first.setGang(true).setTasks(gang);
    }
    if (framework == Framework.FRAMEWORK_MAPREDUCE) {
      job.addStages(first.setName("map")).addStages(stage.setName("reduce"));
    } else {
      job.addStages(first.setName(framework == Framework.FRAMEWORK_SPARK ? "executor" : "main"));
    }
    return job.build();
  }

  static Submission unknown(ApplicationId id) {
    return Submission.newBuilder()
        .setJobId(id.toString())
        .setSubmitTimeMs(System.currentTimeMillis())
        .addStages(StageRequest.getDefaultInstance())
        .build();
  }

  /** Returns 0 for an application that is no gang. */
  static int gangSize(RMApp app) {
    String size = tag(app, GANG_TAG);
    boolean isValid = size.matches("[1-9][0-9]{0,5}") && Integer.parseInt(size) <= LARGEST_GANG;
    return isValid ? Integer.parseInt(size) : 0;
  }

  static boolean hasHadTasks(RMApp app) {
    return app.getCurrentAppAttempt() != null && tasks(app, app.getCurrentAppAttempt()) > 0;
  }

  /**
   * Returns the number of containers that all attempts have had, anywhere, beside their masters.
   */
  static long tasks(RMApp app) {
    return app.getAppAttempts().values().stream().mapToLong(attempt -> tasks(app, attempt)).sum();
  }

  private static int tasks(RMApp app, RMAppAttempt attempt) {
    int masters = app.getApplicationSubmissionContext().getUnmanagedAM() ? 0 : 1;
    return Math.max(0, attempt.getRMAppAttemptMetrics().getTotalAllocatedContainers() - masters);
  }

  static int stage(Submission job, Priority priority) {
    return job.getStagesCount() > 1 && priority.getPriority() == REDUCE_PRIORITY ? 1 : 0;
  }

  /**
   * Describes a container's end. A kill by the master counts as finished, because a MapReduce
   * master ends a task's container itself once the task is done. Any other end goes to the server
   * with its evidence, since the server alone judges which were for memory.
   */
  static Ended.Builder ended(RMContainer container) {
    int status = container.getContainerExitStatus();
    if (status == ContainerExitStatus.SUCCESS
        || status == ContainerExitStatus.KILLED_BY_APPMASTER) {
      return Ended.newBuilder().setExit(Exit.EXIT_FINISHED);
    }
    return Ended.newBuilder()
        .setExitStatus(status)
        .setDiagnostics(shortened(container.getDiagnosticsInfo()));
  }

  /** Returns the job's outcome. Its stages are empty, since the server times containers itself. */
  static Outcome outcome(RMApp app, Submission job) {
    Outcome.Builder outcome =
        Outcome.newBuilder()
            .setStatus(status(app.getFinalApplicationStatus()))
            .setFinishTimeMs(
                app.getFinishTime() > 0 ? app.getFinishTime() : System.currentTimeMillis());
    for (int stage = 0; stage < job.getStagesCount(); stage++) {
      outcome.addStages(StageOutcome.getDefaultInstance());
    }
    return outcome.build();
  }

  private static JobStatus status(FinalApplicationStatus end) {
    if (end == FinalApplicationStatus.SUCCEEDED) {
      return JobStatus.JOB_STATUS_SUCCEEDED;
    } else if (end == FinalApplicationStatus.KILLED) {
      return JobStatus.JOB_STATUS_KILLED;
    }
    return JobStatus.JOB_STATUS_FAILED;
  }

  /**
   * Returns the name that `yarnwise submit` tagged the job with, or else its own. The job's history
   * uses the tagged name, so its kills must come under that name too.
   */
  private static String name(RMApp app) {
    String tagged = decoded(tag(app, NAME_TAG));
    return tagged.isEmpty() ? shortened(app.getName()) : tagged;
  }

  /** Reads tags such as `yarnwise.features=days:7;mode:full`, within the server's limits. */
  static Map<String, String> features(Set<String> tags) {
    Map<String, String> features = new TreeMap<>();
    for (String tag : tags == null ? new TreeSet<String>() : new TreeSet<>(tags)) {
      if (!tag.startsWith(FEATURES_TAG) || tag.length() > LONGEST_FEATURES_TAG) {
        continue;
      }
      for (String pair : tag.substring(FEATURES_TAG.length()).split(";")) {
        String[] parts = pair.split(":", 2);
        if (parts.length == 2 && !decoded(parts[0]).isEmpty() && features.size() < MOST_FEATURES) {
          features.put(decoded(parts[0]), decoded(parts[1]));
        }
      }
    }
    return features;
  }

  /** Returns an empty text if the escapes are broken. */
  private static String decoded(String text) {
    try {
      return URLDecoder.decode(text, "UTF-8");
    } catch (IllegalArgumentException | UnsupportedEncodingException brokenEscape) {
      return "";
    }
  }

  private static Framework framework(String type) {
    switch (type == null ? "" : type.toUpperCase(Locale.ROOT)) {
      case "MAPREDUCE":
        return Framework.FRAMEWORK_MAPREDUCE;
      case "SPARK":
        return Framework.FRAMEWORK_SPARK;
      default:
        return Framework.FRAMEWORK_UNSPECIFIED;
    }
  }

  private static String tag(RMApp app, String key) {
    return app.getApplicationTags() == null
        ? ""
        : app.getApplicationTags().stream()
            .filter(tag -> tag.startsWith(key))
            .map(tag -> shortened(tag.substring(key.length())))
            .sorted()
            .findFirst()
            .orElse("");
  }

  private static String shortened(String text) {
    return text == null ? "" : text.substring(0, Math.min(text.length(), LONGEST_TEXT));
  }
}
