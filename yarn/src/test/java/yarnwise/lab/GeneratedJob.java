package yarnwise.lab;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import org.apache.hadoop.mapreduce.TaskCounter;

/** A generated MapReduce job, whose blocks are so small that reading takes no time. */
final class GeneratedJob {
  static final int MASTER_MB = 1024;

  private static final long START_MS = 1_700_000_000_000L;

  static final class Task {
    final long millis;
    final int[] replicas;

    Task(long millis, int[] replicas) {
      this.millis = millis;
      this.replicas = replicas;
    }
  }

  final long submittedMs;
  final String user;
  final String queue;
  final int mapMb;
  final int reduceMb;
  final List<Task> maps = new ArrayList<>();
  final List<Task> reduces = new ArrayList<>();

  /**
   * It has from 2 to 100 maps of 10 to 100 s, evenly on a logarithmic scale. Half of all jobs also
   * have reduces, one for every eight maps.
   */
  GeneratedJob(long submittedMs, String user, String queue, int nodes, Random random) {
    this.submittedMs = submittedMs;
    this.user = user;
    this.queue = queue;
    mapMb = 1024 << random.nextInt(2);
    reduceMb = 1024 << random.nextInt(2);
    double typicalMs = 10_000 * Math.pow(10, random.nextDouble());
    for (int left = (int) (2 * Math.pow(50, random.nextDouble())); left > 0; left--) {
      int[] replicas = random.ints(0, nodes).distinct().limit(3).toArray();
      maps.add(new Task(varied(typicalMs, random), replicas));
    }
    for (int left = random.nextBoolean() ? 1 + maps.size() / 8 : 0; left > 0; left--) {
      reduces.add(new Task(varied(typicalMs, random), new int[0]));
    }
  }

  private static long varied(double typicalMs, Random random) {
    return (long) (typicalMs * Math.exp(0.15 * random.nextGaussian()));
  }

  /** As a history file and its configuration, which is how the stub takes blocks. */
  void write(Path folder, int serial) throws IOException {
    String id = String.format("job_%d_%04d", START_MS, serial);
    long start = START_MS + submittedMs;
    List<String> lines = new ArrayList<>(Arrays.asList("Avro-Json", "{}"));
    lines.add(
        event(
            "JOB_SUBMITTED",
            "jobid",
            id,
            "userName",
            user,
            "jobQueueName",
            queue,
            "submitTime",
            start));
    long mapsEnd = addTasks(lines, "MAP", maps, start);
    lines.add(event("JOB_FINISHED", "finishTime", addTasks(lines, "REDUCE", reduces, mapsEnd)));
    Files.write(folder.resolve(id + ".jhist"), lines);
    String property = "<property><name>%s</name><value>%d</value></property>";
    Files.write(
        folder.resolve(id + "_conf.xml"),
        Arrays.asList(
            "<configuration>",
            String.format(property, "mapreduce.map.memory.mb", mapMb),
            String.format(property, "mapreduce.reduce.memory.mb", reduceMb),
            String.format(property, "yarn.app.mapreduce.am.resource.mb", MASTER_MB),
            "</configuration>"));
  }

  /** Returns the time at which the last of the tasks ends. */
  private static long addTasks(List<String> lines, String type, List<Task> tasks, long start) {
    long end = start;
    for (int index = 0; index < tasks.size(); index++) {
      String task = (type.equals("MAP") ? "task_m_" : "task_r_") + index;
      String hosts =
          Arrays.stream(tasks.get(index).replicas)
              .mapToObj(MockCluster::host)
              .collect(Collectors.joining(","));
      long finish = start + tasks.get(index).millis;
      lines.add(event("TASK_STARTED", "taskid", task, "taskType", type, "splitLocations", hosts));
      lines.add(
          event(type + "_ATTEMPT_STARTED", "taskid", task, "taskType", type, "startTime", start));
      lines.add(
          event(
              type + "_ATTEMPT_FINISHED",
              "taskid",
              task,
              "taskType",
              type,
              "finishTime",
              finish,
              "counters",
              idleCounters()));
      end = Math.max(end, finish);
    }
    return end;
  }

  /** A mock node's tasks do not slow one another, so the history shows that they hardly compute. */
  private static ObjectNode idleCounters() {
    ObjectNode counters = new ObjectMapper().createObjectNode();
    ObjectNode group =
        counters.putArray("groups").addObject().put("name", TaskCounter.class.getName());
    group
        .putArray("counts")
        .addObject()
        .put("name", TaskCounter.CPU_MILLISECONDS.name())
        .put("value", 1);
    return counters;
  }

  private static String event(String type, Object... keysAndValues) {
    ObjectMapper json = new ObjectMapper();
    ObjectNode event = json.createObjectNode().put("type", type);
    ObjectNode fields =
        event.putObject("event").putObject("org.apache.hadoop.mapreduce.jobhistory.Event");
    for (int at = 0; at < keysAndValues.length; at += 2) {
      fields.set((String) keysAndValues[at], json.valueToTree(keysAndValues[at + 1]));
    }
    return event.toString();
  }
}
