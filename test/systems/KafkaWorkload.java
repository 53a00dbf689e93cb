import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.stream.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.apache.kafka.common.serialization.*;

/** Produces its batches to one topic with acks=all, while a group consumes them. It also makes and deletes topics. */
public class KafkaWorkload extends Workload {
  private static final String STREAM = "stream";
  private static final List<String> BULK = IntStream.range(0, 20).mapToObj(n -> "bulk" + n).toList();

  private final Map<String, Object> settings;
  private final Admin admin;
  private final Producer<String, String> producer;
  private final List<TopicPartition> stream;
  private final Set<String> consumed = ConcurrentHashMap.newKeySet();
  private List<TopicPartition> bulk;
  /** Read anew for each "verify", once that has chosen its batches. */
  private Map<String, List<String>> stored;
  private int scratchTopics;
  private long failedCalls;

  public static void main(String[] args) throws Exception {
    new KafkaWorkload(args[0]).serve();
  }

  KafkaWorkload(String brokers) throws Exception {
    settings = Map.of(
        "bootstrap.servers", brokers,
        "acks", "all",
        "auto.offset.reset", "earliest",
        "key.serializer", StringSerializer.class,
        "value.serializer", StringSerializer.class,
        "key.deserializer", StringDeserializer.class,
        "value.deserializer", StringDeserializer.class);
    // A small machine may need more than the usual half minute to make or delete thousands of partitions.
    admin = Admin.create(with(Map.of("request.timeout.ms", 240_000, "default.api.timeout.ms", 240_000)));
    producer = new KafkaProducer<>(settings);
    stream = create(List.of(STREAM), 6, 3);
    new Thread(this::consume).start();
  }

  @Override
  long write(long number, List<String> records) throws Exception {
    send(producer, records.stream().map(value -> new ProducerRecord<>(STREAM, "" + number, value)));
    return number;
  }

  /** The records of a batch must be stored once each, and must have reached the group. */
  @Override
  List<String> read(long id) throws Exception {
    if (stored == null) stored = readAll(stream);
    var records = stored.getOrDefault("" + id, List.of());
    for (long end = System.currentTimeMillis() + 60_000; !consumed.containsAll(records); Thread.sleep(20)) {
      if (System.currentTimeMillis() > end) throw new Exception("The group has not read batch " + id);
    }
    return records;
  }

  @Override
  long answer(String command, String argument) throws Exception {
    switch (command) {
      case "create" -> bulk = create(BULK, Integer.parseInt(argument) / BULK.size(), 2);
      case "fill" -> writeToEach(bulk);
      case "use-new-topic" -> useNewTopic();
      case "await-replicas" -> awaitReplicas();
      case "delete" -> admin.deleteTopics(BULK).all().get();
      case "count-filled" -> {
        return readAll(bulk).size();
      }
      case "failures" -> {
        return failedCalls + super.answer(command, argument);
      }
      default -> {
        stored = null;
        return super.answer(command, argument);
      }
    }
    return 0;
  }

  private Map<String, Object> with(Map<String, Object> more) {
    var all = new HashMap<>(settings);
    all.putAll(more);
    return all;
  }

  private List<TopicPartition> create(List<String> names, int partitions, int replicas) throws Exception {
    var configs = Map.of("min.insync.replicas", "" + (replicas - 1));
    var topics = names.stream().map(name -> new NewTopic(name, partitions, (short) replicas).configs(configs));
    admin.createTopics(topics.toList()).all().get();
    var made = new ArrayList<TopicPartition>();
    for (var name : names) for (int n = 0; n < partitions; n++) made.add(new TopicPartition(name, n));
    return made;
  }

  private static <T> void send(Producer<T, T> producer, Stream<ProducerRecord<T, T>> records) throws Exception {
    for (var sent : records.map(producer::send).toList()) sent.get();
  }

  /** This has a producer of its own, because one that has used a deleted topic keeps asking about it. */
  private void writeToEach(List<TopicPartition> partitions) throws Exception {
    try (var own = new KafkaProducer<String, String>(settings)) {
      send(own, partitions.stream().map(each -> new ProducerRecord<>(each.topic(), each.partition(), "" + each, "")));
    }
  }

  /** The controller writes a new topic to the ensemble, and every broker reads its settings there. */
  private void useNewTopic() throws Exception {
    while (true) {
      var names = List.of("scratch" + scratchTopics++);
      try {
        writeToEach(create(names, 3, 3));
        admin.deleteTopics(names).all().get();
        return;
      } catch (ExecutionException error) {
        failedCalls++;
        error.printStackTrace();
        Thread.sleep(250);
      }
    }
  }

  private void awaitReplicas() throws Exception {
    for (; ; Thread.sleep(500)) {
      try {
        var topics = admin.describeTopics(BULK).allTopicNames().get().values();
        var partitions = topics.stream().flatMap(topic -> topic.partitions().stream());
        if (partitions.allMatch(each -> each.isr().size() == each.replicas().size())) return;
      } catch (ExecutionException error) {
        // A broker that has just started knows of no topics yet.
        if (!(error.getCause() instanceof UnknownTopicOrPartitionException)) throw error;
      }
    }
  }

  private void consume() {
    var consumer = new KafkaConsumer<String, String>(with(Map.of("group.id", "readers")));
    consumer.subscribe(List.of(STREAM));
    while (true) for (var record : consumer.poll(Duration.ofSeconds(1))) consumed.add(record.value());
  }

  /** Returns the values by their key. */
  private Map<String, List<String>> readAll(List<TopicPartition> partitions) {
    var values = new HashMap<String, List<String>>();
    try (var reader = new KafkaConsumer<String, String>(settings)) {
      reader.assign(partitions);
      var ends = reader.endOffsets(partitions);
      while (partitions.stream().anyMatch(each -> reader.position(each) < ends.get(each))) {
        for (var record : reader.poll(Duration.ofSeconds(1))) {
          values.computeIfAbsent(record.key(), key -> new ArrayList<>()).add(record.value());
        }
      }
    }
    return values;
  }
}
