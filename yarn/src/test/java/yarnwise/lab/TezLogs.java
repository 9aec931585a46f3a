package yarnwise.lab;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.MessageLite;
import com.google.protobuf.Parser;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.GZIPOutputStream;
import org.apache.commons.io.IOUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.tez.dag.history.logging.impl.SimpleHistoryLoggingService;
import org.apache.tez.dag.history.logging.proto.DatePartitionedLogger;
import org.apache.tez.dag.history.logging.proto.HistoryLoggerProtos.HistoryEventProto;
import org.apache.tez.dag.history.logging.proto.HistoryLoggerProtos.KVPair;
import org.apache.tez.dag.history.logging.proto.HistoryLoggerProtos.ManifestEntryProto;
import org.apache.tez.dag.history.logging.proto.ProtoMessageReader;
import org.apache.tez.dag.history.logging.proto.ProtoMessageWriter;

/** Copies Tez's history out of HDFS in Tez's own formats, without paths, hosts or log URLs. */
final class TezLogs {
  private static final String KEPT_SETTINGS = "(tez|yarn\\.scheduler)\\..*";
  private static final String SEPARATOR = SimpleHistoryLoggingService.RECORD_SEPARATOR;
  private static final ObjectMapper JSON = new ObjectMapper();

  private final FileSystem files;
  private final Configuration conf;

  /** Redaction moves the records, so this maps a file and an old offset to the new offset. */
  private final Map<String, Long> offsets = new HashMap<>();

  private interface Edit<T> {
    T apply(T record) throws IOException;
  }

  TezLogs(FileSystem files) {
    this.files = files;
    conf = new Configuration(files.getConf());
    // The usual local file system leaves a checksum file beside each file.
    conf.setClass("fs.file.impl", RawLocalFileSystem.class, FileSystem.class);
    conf.setBoolean("fs.file.impl.disable.cache", true);
  }

  /** Publishes what SimpleHistoryLoggingService wrote, gzipped. */
  void publishText(String from, java.nio.file.Path to) throws IOException {
    Files.createDirectories(to);
    for (FileStatus file : files.listStatus(new Path(from))) {
      java.nio.file.Path copy = to.resolve(file.getPath().getName() + ".gz");
      try (InputStream in = files.open(file.getPath());
          OutputStream out = new GZIPOutputStream(Files.newOutputStream(copy))) {
        for (String line : IOUtils.toString(in, StandardCharsets.UTF_8).split(SEPARATOR)) {
          JsonNode event = JSON.readTree(line);
          Redaction.keepSettings(event.path("otherinfo").path("config"), KEPT_SETTINGS);
          String redacted = Redaction.tree(event, TezLogs::isAddress) + SEPARATOR;
          out.write(redacted.getBytes(StandardCharsets.UTF_8));
        }
      }
    }
  }

  /** Publishes what ProtoHistoryLoggingService wrote. Manifests come last, as they hold offsets. */
  void publishProtobuf(String from, java.nio.file.Path to) throws IOException {
    rewrite(from, to, "app_data", HistoryEventProto.parser(), TezLogs::redactEvent);
    rewrite(from, to, "dag_data", HistoryEventProto.parser(), TezLogs::redactEvent);
    rewrite(from, to, "dag_meta", ManifestEntryProto.parser(), this::redactManifest);
  }

  private <T extends MessageLite> void rewrite(
      String from, java.nio.file.Path to, String table, Parser<T> parser, Edit<T> edit)
      throws IOException {
    for (FileStatus status : files.globStatus(new Path(from, table + "/date=*/*"))) {
      Path file = status.getPath();
      LocalDate date = LocalDate.parse(file.getParent().getName().substring("date=".length()));
      long midnight = date.atStartOfDay().toInstant(ZoneOffset.UTC).toEpochMilli();
      DatePartitionedLogger<T> logger =
          new DatePartitionedLogger<>(
              parser, new Path(to.resolve(table).toUri()), conf, () -> midnight);
      try (ProtoMessageReader<T> in = logger.getReader(file);
          ProtoMessageWriter<T> out = logger.getWriter(file.getName())) {
        while (in.getOffset() < status.getLen()) {
          offsets.put(file.getName() + "@" + in.getOffset(), out.getOffset());
          out.writeProto(edit.apply(in.readEvent()));
        }
      }
    }
  }

  private static HistoryEventProto redactEvent(HistoryEventProto event) throws IOException {
    HistoryEventProto.Builder redacted = event.toBuilder().clearEventData();
    for (KVPair pair : event.getEventDataList()) {
      if (!isAddress(pair.getKey())) {
        redacted.addEventData(pair.toBuilder().setValue(redactValue(pair)));
      }
    }
    return redacted.build();
  }

  private static String redactValue(KVPair pair) throws IOException {
    if (!pair.getValue().startsWith("{")) {
      return Redaction.text(pair.getValue());
    }
    JsonNode value = JSON.readTree(pair.getValue());
    if (pair.getKey().equals("config")) {
      Redaction.keepSettings(value, KEPT_SETTINGS);
    }
    return Redaction.tree(value, TezLogs::isAddress).toString();
  }

  private ManifestEntryProto redactManifest(ManifestEntryProto entry) {
    Path dag = new Path(entry.getDagFilePath());
    Path app = new Path(entry.getAppFilePath());
    return entry.toBuilder()
        .setDagFilePath(dag.toUri().getPath())
        .setAppFilePath(app.toUri().getPath())
        .setDagSubmittedEventOffset(newOffset(dag, entry.getDagSubmittedEventOffset()))
        .setDagFinishedEventOffset(newOffset(dag, entry.getDagFinishedEventOffset()))
        .setAppLaunchedEventOffset(newOffset(app, entry.getAppLaunchedEventOffset()))
        .build();
  }

  /** Tez writes -1 for an event that is not in the file. */
  private long newOffset(Path file, long offset) {
    return offset < 0 ? offset : offsets.get(file.getName() + "@" + offset);
  }

  private static boolean isAddress(String field) {
    return field.contains("LogsURL") || field.equals("nodeHttpAddress");
  }
}
