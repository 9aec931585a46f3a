package yarnwise.lab;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat;
import org.apache.hadoop.util.Tool;

/** A times B. Each map holds all of B, and multiplies some rows of A. The reduce orders them. */
public final class MatrixMultiplication extends Configured implements Tool {
  private static final String RIGHT = "matrix.right";

  /** Rows `first` to `last` of a random matrix with so many columns. */
  static void write(Configuration conf, Path file, int first, int last, int columns)
      throws IOException {
    Random random = new Random(first);
    try (SequenceFile.Writer rows =
        SequenceFile.createWriter(
            conf,
            SequenceFile.Writer.file(file),
            SequenceFile.Writer.keyClass(IntWritable.class),
            SequenceFile.Writer.valueClass(BytesWritable.class))) {
      for (int row = first; row <= last; row++) {
        rows.append(new IntWritable(row), encode(random.doubles(columns).toArray()));
      }
    }
  }

  private static BytesWritable encode(double[] row) {
    ByteBuffer bytes = ByteBuffer.allocate(row.length * Double.BYTES);
    bytes.asDoubleBuffer().put(row);
    return new BytesWritable(bytes.array());
  }

  private static double[] decode(BytesWritable bytes) {
    double[] row = new double[bytes.getLength() / Double.BYTES];
    ByteBuffer.wrap(bytes.getBytes()).asDoubleBuffer().get(row);
    return row;
  }

  public static final class Rows
      extends Mapper<IntWritable, BytesWritable, IntWritable, BytesWritable> {
    private double[][] right;

    @Override
    protected void setup(Context context) throws IOException {
      Configuration conf = context.getConfiguration();
      IntWritable index = new IntWritable();
      BytesWritable bytes = new BytesWritable();
      try (SequenceFile.Reader rows =
          new SequenceFile.Reader(conf, SequenceFile.Reader.file(new Path(conf.get(RIGHT))))) {
        while (rows.next(index, bytes)) {
          double[] row = decode(bytes);
          if (right == null) {
            right = new double[row.length][];
          }
          right[index.get()] = row;
        }
      }
    }

    @Override
    protected void map(IntWritable index, BytesWritable bytes, Context context)
        throws IOException, InterruptedException {
      double[] left = decode(bytes);
      double[] product = new double[left.length];
      for (int inner = 0; inner < left.length; inner++) {
        double[] row = right[inner];
        for (int column = 0; column < product.length; column++) {
          product[column] += left[inner] * row[column];
        }
      }
      context.write(index, encode(product));
    }
  }

  /** Takes the folder of A, the file of B, and a folder for the product. */
  @Override
  public int run(String[] paths) throws Exception {
    Job job = Job.getInstance(getConf(), "matrix multiplication");
    job.getConfiguration().set(RIGHT, paths[1]);
    job.setMapperClass(Rows.class);
    job.setOutputKeyClass(IntWritable.class);
    job.setOutputValueClass(BytesWritable.class);
    job.setInputFormatClass(SequenceFileInputFormat.class);
    job.setOutputFormatClass(SequenceFileOutputFormat.class);
    SequenceFileInputFormat.addInputPath(job, new Path(paths[0]));
    SequenceFileOutputFormat.setOutputPath(job, new Path(paths[2]));
    return job.waitForCompletion(false) ? 0 : 1;
  }
}
