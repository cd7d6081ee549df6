import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.UncheckedIOException;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;

/** Kafka Streams, from Kafka to Kafka. The argument is exactly_once_v2 or at_least_once. */
public class RunningTotal {
  private static final ObjectMapper JSON = new ObjectMapper();

  static String add(String account, String text, String previous) {
    try {
      var event = JSON.readTree(text);
      long total = JSON.readTree(previous).path("total").asLong() + event.get("amount").asLong();
      var row = JSON.createObjectNode().put("id", event.get("id").asLong());
      return row.put("account", account).put("total", total).toString();
    } catch (JsonProcessingException error) {
      throw new UncheckedIOException(error);
    }
  }

  public static void main(String[] arguments) {
    var builder = new StreamsBuilder();
    builder.stream(System.getenv("RIG_INPUT"), Consumed.with(Serdes.String(), Serdes.String()))
        .groupByKey()
        .aggregate(() -> "{}", RunningTotal::add, Materialized.with(Serdes.String(), Serdes.String()))
        .toStream()
        .to(System.getenv("RIG_OUTPUT"));

    var settings = new Properties();
    settings.put("bootstrap.servers", System.getenv("RIG_KAFKA_URL"));
    settings.put("application.id", System.getenv("RIG_JOB"));
    settings.put("state.dir", System.getenv("RIG_STATE_DIR"));
    settings.put("processing.guarantee", arguments[0]);
    // Without a cache, every event gives a row.
    settings.put("statestore.cache.max.bytes", 0);
    // Only exactly_once_v2 implies this, and the input has aborted transactions.
    settings.put("isolation.level", "read_committed");
    settings.put("enable.metrics.push", false);
    // The defaults are as safe, but would make each crash cost about a minute.
    settings.put("commit.interval.ms", 100);
    settings.put("session.timeout.ms", 3000);
    settings.put("heartbeat.interval.ms", 300);

    var streams = new KafkaStreams(builder.build(), settings);
    streams.setStateListener(
        (state, previous) -> {
          if (state == KafkaStreams.State.ERROR) {
            Runtime.getRuntime().halt(1); // For the supervisor to restart.
          }
        });
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }
}
