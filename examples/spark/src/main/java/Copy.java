import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.from_json;

import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** Spark Structured Streaming in one process, from Kafka to Parquet files. */
public class Copy {
  public static void main(String[] arguments) throws Exception {
    var spark =
        SparkSession.builder()
            .master("local[1]")
            .config("spark.ui.enabled", false)
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.log.level", "WARN")
            // By default it compacts its log every 10 batches, and purges it after 100.
            .config("spark.sql.streaming.fileSink.log.compactInterval", 3)
            .config("spark.sql.streaming.minBatchesToRetain", 3)
            .getOrCreate();
    var event = StructType.fromDDL("id BIGINT, account STRING, amount BIGINT, ts BIGINT");
    spark
        .readStream()
        .format("kafka")
        .option("kafka.bootstrap.servers", System.getenv("RIG_KAFKA_URL"))
        .option("kafka.isolation.level", "read_committed")
        .option("kafka.enable.metrics.push", false)
        .option("subscribe", System.getenv("RIG_INPUT"))
        .option("startingOffsets", "earliest")
        .load()
        .select(from_json(col("value").cast("string"), event).as("event"))
        .select("event.*")
        .coalesce(1)
        .writeStream()
        .format("parquet")
        .option("checkpointLocation", System.getenv("RIG_STATE_DIR"))
        .start(arguments[0])
        .awaitTermination();
  }
}
