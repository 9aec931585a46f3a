package yarnwise.lab;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ContainerNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.GZIPOutputStream;
import org.apache.commons.io.IOUtils;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;

/** Moves Spark's event logs out of HDFS, without paths, hosts or their bulkiest parts. */
final class SparkLogs {
  static final org.apache.hadoop.fs.Path EVENTS = new org.apache.hadoop.fs.Path("/events");

  private static final String DROPPED_EVENTS =
      "SparkListenerTaskStart|org\\.apache\\.spark\\.sql\\..*";
  private static final String KEPT_SPARK_SETTINGS = "spark\\..*(?<!\\.port)";
  private static final String KEPT_HADOOP_SETTINGS = "yarn\\.scheduler\\..*";

  /** These fields stay but are emptied, since Spark's own reader expects some of them. */
  private static final String[] EMPTIED_FIELDS = {
    "JVM Information",
    "System Properties",
    "Metrics Properties",
    "Classpath Entries",
    "Details",
    "Callsite",
    "Accumulables",
    "Log Urls",
    "Attributes",
    "Driver Logs",
    "Driver Attributes"
  };

  private static final ObjectMapper JSON = new ObjectMapper();

  private SparkLogs() {}

  /** Publishes each log as one gzipped file, and deletes the original. */
  static void publish(FileSystem files, Path to) throws IOException {
    for (FileStatus log : files.listStatus(EVENTS)) {
      Path copy = to.resolve(log.getPath().getName() + ".gz");
      try (InputStream in = files.open(log.getPath());
          OutputStream out = new GZIPOutputStream(Files.newOutputStream(copy))) {
        for (String line : IOUtils.readLines(in, StandardCharsets.UTF_8)) {
          JsonNode event = JSON.readTree(line);
          if (!event.get("Event").asText().matches(DROPPED_EVENTS)) {
            out.write((redact(event) + "\n").getBytes(StandardCharsets.UTF_8));
          }
        }
      }
      files.delete(log.getPath(), false);
    }
  }

  private static JsonNode redact(JsonNode event) {
    Redaction.keepSettings(event.path("Spark Properties"), KEPT_SPARK_SETTINGS);
    Redaction.keepSettings(event.path("Properties"), KEPT_SPARK_SETTINGS);
    Redaction.keepSettings(event.path("Hadoop Properties"), KEPT_HADOOP_SETTINGS);
    for (String field : EMPTIED_FIELDS) {
      for (JsonNode parent : event.findParents(field)) {
        empty((ObjectNode) parent, field);
      }
    }
    for (JsonNode blockManager : event.findParents("Port")) {
      ((ObjectNode) blockManager).put("Port", 0);
    }
    // PySpark names a stage after the script's whole path.
    for (JsonNode stage : event.findParents("Stage Name")) {
      String name = stage.get("Stage Name").asText();
      ((ObjectNode) stage).put("Stage Name", name.replaceAll("/\\S*/", ""));
    }
    return Redaction.tree(event, field -> false);
  }

  private static void empty(ObjectNode parent, String field) {
    if (parent.get(field).isContainerNode()) {
      ((ContainerNode<?>) parent.get(field)).removeAll();
    } else {
      parent.put(field, "");
    }
  }
}
