package yarnwise.lab;

import java.io.IOException;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.examples.Grep;
import org.apache.hadoop.examples.QuasiMonteCarlo;
import org.apache.hadoop.examples.Sort;
import org.apache.hadoop.examples.WordCount;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.ReflectionUtils;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Hadoop's examples and our matrix multiplication, each at a scale from 1 to 6. */
public enum Program {
  WORD_COUNT,
  SORT,
  MATRIX,
  GREP,
  PI;

  static final int SCALES = 6;

  /** For `hadoop jar`: a program and a scale. */
  public static void main(String[] arguments) throws Exception {
    Configuration conf = new JobConf();
    Inputs inputs = new Inputs(FileSystem.get(conf));
    System.exit(
        valueOf(arguments[0]).prepare(inputs, Integer.parseInt(arguments[1])).on(conf) ? 0 : 1);
  }

  /** Writes its input, if need be, and returns a run of it. */
  Run prepare(Inputs inputs, int scale) throws IOException {
    String output = "/output/" + UUID.randomUUID();
    switch (this) {
      case WORD_COUNT:
        String words = inputs.text(12 * scale);
        return conf -> countWords(conf, words, output);
      case SORT:
        String reduces = Integer.toString((scale + 2) / 3);
        return tool(new Sort<>(), "-r", reduces, inputs.records(20 * scale), output);
      case MATRIX:
        int side = 1400 + 300 * scale;
        String left = inputs.leftMatrix((scale + 1) / 2, side);
        return tool(new MatrixMultiplication(), left, inputs.rightMatrix(side), output);
      case GREP:
        String text = inputs.text(12 * scale);
        return conf ->
            tool(ReflectionUtils.newInstance(Grep.class, conf), text, output, "ab[a-z]+").on(conf);
      default:
        String maps = Integer.toString((scale + 1) / 2);
        return tool(new QuasiMonteCarlo(), maps, Integer.toString(20_000_000 * scale));
    }
  }

  interface Run {
    /** Returns whether it succeeded. */
    boolean on(Configuration conf) throws Exception;
  }

  private static Run tool(Tool tool, String... arguments) {
    return conf -> ToolRunner.run(conf, tool, arguments) == 0;
  }

  /** As the example does, whose main method would end this JVM. */
  private static boolean countWords(Configuration conf, String input, String output)
      throws Exception {
    Job job = Job.getInstance(conf, "word count");
    job.setMapperClass(WordCount.TokenizerMapper.class);
    job.setCombinerClass(WordCount.IntSumReducer.class);
    job.setReducerClass(WordCount.IntSumReducer.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(IntWritable.class);
    FileInputFormat.addInputPath(job, new Path(input));
    FileOutputFormat.setOutputPath(job, new Path(output));
    return job.waitForCompletion(false);
  }
}
