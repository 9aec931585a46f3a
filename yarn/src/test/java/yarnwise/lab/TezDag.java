package yarnwise.lab;

import java.io.IOException;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.tez.dag.api.DAG;
import org.apache.tez.dag.api.Edge;
import org.apache.tez.dag.api.EdgeProperty;
import org.apache.tez.dag.api.ProcessorDescriptor;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.Vertex;
import org.apache.tez.examples.HashJoinExample;
import org.apache.tez.examples.OrderedWordCount;
import org.apache.tez.examples.SortMergeJoinExample;
import org.apache.tez.mapreduce.input.MRInput;
import org.apache.tez.mapreduce.output.MROutput;
import org.apache.tez.runtime.library.conf.OrderedPartitionedKVEdgeConfig;
import org.apache.tez.runtime.library.conf.UnorderedPartitionedKVEdgeConfig;
import org.apache.tez.runtime.library.partitioner.HashPartitioner;

/** The recurring DAGs. They run the processors of Tez's examples, which fix the vertices' names. */
enum TezDag {
  WORD_COUNT {
    @Override
    DAG build(TezConfiguration conf, Inputs inputs, int megabytes) throws IOException {
      return OrderedWordCount.createDAG(
          conf, inputs.text(megabytes), newOutput(), PARTITIONS, true, false, "ordered-word-count");
    }
  },

  SORT_MERGE_JOIN {
    @Override
    DAG build(TezConfiguration conf, Inputs inputs, int megabytes) throws IOException {
      return join(
          "sort-merge-join",
          scan("input1", conf, inputs.text(megabytes)),
          scan("input2", conf, inputs.text(megabytes / 2)),
          joiner(SortMergeJoinExample.SortMergeJoinProcessor.class, conf),
          OrderedPartitionedKVEdgeConfig.newBuilder(KEY, VALUE, PARTITIONER)
              .setFromConfiguration(conf)
              .build()
              .createDefaultEdgeProperty());
    }
  },

  /** Each joiner holds its part of the hashed side in the heap. */
  HASH_JOIN {
    @Override
    DAG build(TezConfiguration conf, Inputs inputs, int megabytes) throws IOException {
      return join(
          "hash-join",
          scan("hashSide", conf, inputs.text(megabytes)),
          scan("streamingSide", conf, inputs.text(STREAMED_MB)),
          joiner(HashJoinExample.HashJoinProcessor.class, conf),
          UnorderedPartitionedKVEdgeConfig.newBuilder(KEY, VALUE, PARTITIONER)
              .setFromConfiguration(conf)
              .build()
              .createDefaultEdgeProperty());
    }
  };

  private static final int PARTITIONS = 2;
  private static final int STREAMED_MB = 48;
  private static final String KEY = Text.class.getName();
  private static final String VALUE = NullWritable.class.getName();
  private static final String PARTITIONER = HashPartitioner.class.getName();

  /** Builds a run whose main input has so many megabytes. */
  abstract DAG build(TezConfiguration conf, Inputs inputs, int megabytes) throws IOException;

  private static DAG join(
      String name, Vertex left, Vertex right, Vertex joiner, EdgeProperty shuffle) {
    return DAG.create(name)
        .addVertex(left)
        .addVertex(right)
        .addVertex(joiner)
        .addEdge(Edge.create(left, joiner, shuffle))
        .addEdge(Edge.create(right, joiner, shuffle));
  }

  private static Vertex scan(String name, TezConfiguration conf, String path) {
    return Vertex.create(
            name, ProcessorDescriptor.create(HashJoinExample.ForwardingProcessor.class.getName()))
        .addDataSource(
            "inputFile",
            MRInput.createConfigBuilder(new Configuration(conf), TextInputFormat.class, path)
                .groupSplits(false)
                .build());
  }

  private static Vertex joiner(Class<?> processor, TezConfiguration conf) {
    return Vertex.create("joiner", ProcessorDescriptor.create(processor.getName()), PARTITIONS)
        .addDataSink(
            "joinOutput",
            MROutput.createConfigBuilder(
                    new Configuration(conf), TextOutputFormat.class, newOutput())
                .build());
  }

  private static String newOutput() {
    return "/output/" + UUID.randomUUID();
  }
}
