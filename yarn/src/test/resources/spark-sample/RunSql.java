import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import org.apache.spark.sql.SparkSession;

/**
 * Runs a script from its own jar over a text file, which the script sees as the view `lines`:
 * `RunSql SCRIPT INPUT`. Unlike `spark-sql`, it can run in cluster deploy mode.
 */
public final class RunSql {
  public static void main(String[] arguments) throws IOException {
    SparkSession spark = SparkSession.builder().getOrCreate();
    spark.read().text(arguments[1]).createOrReplaceTempView("lines");
    try (InputStream script = RunSql.class.getResourceAsStream("/" + arguments[0])) {
      for (String statement : new String(script.readAllBytes(), StandardCharsets.UTF_8).split(";")) {
        if (!statement.isBlank()) {
          spark.sql(statement).collectAsList();
        }
      }
    }
    spark.stop();
  }
}
