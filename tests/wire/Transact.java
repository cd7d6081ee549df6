import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Commits a record and an offset, then prints the record and the port of its leader. */
class Transact {
  public static void main(String[] arguments) {
    String url = arguments[0], topic = arguments[1], name = arguments[2];
    Map<String, Object> writing = Map.of("bootstrap.servers", url, "transactional.id", name);
    Map<String, Object> reading = Map.of("bootstrap.servers", url, "group.id", name);
    try (var producer = new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer());
        var consumer =
            new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer())) {
      producer.initTransactions();
      producer.beginTransaction();
      producer.send(new ProducerRecord<>(topic, "value"));
      var offsets = Map.of(new TopicPartition(topic, 0), new OffsetAndMetadata(0));
      producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
      producer.commitTransaction();
      consumer.subscribe(List.of(topic));
      System.out.println(consumer.poll(Duration.ofSeconds(60)).iterator().next().value());
      System.out.println(producer.partitionsFor(topic).get(0).leader().port());
    }
  }
}
