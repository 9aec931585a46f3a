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

/**
 * A generated MapReduce job of maps alone, whose blocks are so small that reading takes no time.
 */
final class MapJob {
  static final String QUEUE = "work";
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
  final int memoryMb;
  final List<Task> tasks = new ArrayList<>();

  /** From 2 to 200 tasks of 10 to 50 s, evenly on a logarithmic scale. */
  MapJob(long submittedMs, int nodes, Random random) {
    this.submittedMs = submittedMs;
    memoryMb = 1024 << random.nextInt(2);
    double typicalMs = 10_000 * Math.pow(5, random.nextDouble());
    for (int left = (int) (2 * Math.pow(100, random.nextDouble())); left > 0; left--) {
      long millis = (long) (typicalMs * Math.exp(0.15 * random.nextGaussian()));
      tasks.add(new Task(millis, random.ints(0, nodes).distinct().limit(3).toArray()));
    }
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
            "etl",
            "jobQueueName",
            QUEUE,
            "submitTime",
            start));
    for (int index = 0; index < tasks.size(); index++) {
      String task = "task_m_" + index;
      String hosts =
          Arrays.stream(tasks.get(index).replicas)
              .mapToObj(MockCluster::host)
              .collect(Collectors.joining(","));
      lines.add(event("TASK_STARTED", "taskid", task, "splitLocations", hosts));
      lines.add(event("MAP_ATTEMPT_STARTED", "taskid", task, "startTime", start));
      lines.add(
          event(
              "MAP_ATTEMPT_FINISHED",
              "taskid",
              task,
              "finishTime",
              start + tasks.get(index).millis));
    }
    lines.add(event("JOB_FINISHED", "finishTime", start));
    Files.write(folder.resolve(id + ".jhist"), lines);
    String property = "<property><name>%s</name><value>%d</value></property>";
    Files.write(
        folder.resolve(id + "_conf.xml"),
        Arrays.asList(
            "<configuration>",
            String.format(property, "mapreduce.map.memory.mb", memoryMb),
            String.format(property, "yarn.app.mapreduce.am.resource.mb", MASTER_MB),
            "</configuration>"));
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
