package yarnwise.lab;

import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.SequenceFile;

/** Random inputs in HDFS. Each is written when it is first asked for. */
public final class Inputs {
  private static final int VOCABULARY = 200_000;
  private static final int ROWS_FOR_A_MAP = 200;

  private final FileSystem files;

  private interface Content {
    void write(Path path) throws IOException;
  }

  public Inputs(FileSystem files) {
    this.files = files;
  }

  /** Words whose frequencies fall off as in a language. */
  public String text(int megabytes) throws IOException {
    return once(
        "text-" + megabytes,
        path -> {
          Random random = new Random(megabytes);
          try (Writer out =
              new BufferedWriter(
                  new OutputStreamWriter(files.create(path), StandardCharsets.UTF_8))) {
            for (long left = (long) megabytes << 20; left > 0; ) {
              int rank = (int) Math.pow(VOCABULARY, random.nextDouble());
              String word = Long.toString(rank * 2_654_435L, 36);
              out.append(word).append(random.nextInt(12) == 0 ? '\n' : ' ');
              left -= word.length() + 1;
            }
          }
        });
  }

  /** Of a hundred bytes each. */
  String records(int megabytes) throws IOException {
    return once(
        "records-" + megabytes,
        path -> {
          Random random = new Random(megabytes);
          byte[] key = new byte[10];
          byte[] value = new byte[74];
          try (SequenceFile.Writer out =
              SequenceFile.createWriter(
                  files.getConf(),
                  SequenceFile.Writer.file(path),
                  SequenceFile.Writer.compression(SequenceFile.CompressionType.NONE),
                  SequenceFile.Writer.keyClass(BytesWritable.class),
                  SequenceFile.Writer.valueClass(BytesWritable.class))) {
            for (long left = (long) megabytes << 20; left > 0; left -= 100) {
              random.nextBytes(key);
              random.nextBytes(value);
              out.append(new BytesWritable(key), new BytesWritable(value));
            }
          }
        });
  }

  String leftMatrix(int maps, int columns) throws IOException {
    return once(
        "left-" + maps + "-" + columns,
        path -> {
          for (int map = 0; map < maps; map++) {
            int first = map * ROWS_FOR_A_MAP;
            Path part = new Path(path, "part-" + map);
            MatrixMultiplication.write(
                files.getConf(), part, first, first + ROWS_FOR_A_MAP - 1, columns);
          }
        });
  }

  String rightMatrix(int side) throws IOException {
    return once(
        "right-" + side,
        path -> MatrixMultiplication.write(files.getConf(), path, 0, side - 1, side));
  }

  private synchronized String once(String name, Content content) throws IOException {
    Path path = files.makeQualified(new Path("/input", name));
    if (!files.exists(path)) {
      content.write(path);
    }
    return path.toString();
  }
}
