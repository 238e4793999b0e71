package interop;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.FileInputStream;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.RunnableScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.common.MixAll;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.store.DefaultMessageStore;

/**
 * A broker inside this JVM, one at a time. It loads and recovers as a whole broker does, but opens
 * no port for clients, and its periodic work is done on request.
 */
public final class Embedded {
  private static BrokerController broker;

  private Embedded() {}

  /**
   * Whether a broker starts with the file {@code conf}. Timers fire only with {@code fires}. Call
   * {@link #kill} afterwards.
   */
  public static boolean start(JsonObject call) throws Exception {
    var settings = new Properties();
    try (var file = new FileInputStream(call.get("conf").getAsString())) {
      settings.load(file);
    }
    try {
      broker = Release.newBroker(settings);
      if (!broker.initialize()) {
        return false;
      }
      Release.start(broker, call.get("fires").getAsBoolean());
      return true;
    } catch (Exception | OutOfMemoryError e) { // BrokerStartup exits at any of these.
      e.printStackTrace();
      return false;
    }
  }

  public static void kill(JsonObject call) throws Exception {
    Killer.kill(broker);
    broker = null;
  }

  public static long logEnd(JsonObject call) {
    return store().getMaxPhyOffset();
  }

  /** Delivers all that is due. False if that is not done within {@code millis}. */
  public static boolean deliver(JsonObject call) throws Exception {
    long now = System.currentTimeMillis();
    return await(call.get("millis").getAsLong(), () -> {
      long end = store().getMaxPhyOffset();
      return store().dispatchBehindBytes() <= 0 && Release.hasFiredTimers(broker, now)
          && hasDeliveredDelayed() && end == store().getMaxPhyOffset();
    });
  }

  /** One round of asking about open transactions, which writes a new copy of each. */
  public static void checkTransactions(JsonObject call) {
    var config = broker.getBrokerConfig();
    broker.getTransactionalMessageService().check(config.getTransactionTimeOut(),
        config.getTransactionCheckMax(), broker.getTransactionalMessageCheckListener());
  }

  /** Stores messages as if a client had sent them. Returns the status of each. */
  public static List<String> send(JsonObject call) throws Exception {
    var results = new ArrayList<String>();
    for (JsonElement message : call.getAsJsonArray("messages")) {
      results.add(Release.put(store(), message.getAsJsonObject()).getPutMessageStatus().name());
    }
    return results;
  }

  /** The position and log offset of each message of a queue; none if clients cannot see it. */
  public static List<long[]> pull(JsonObject call) throws Exception {
    String topic = call.get("topic").getAsString();
    int queue = call.get("queueId").getAsInt();
    var found = new ArrayList<long[]>();
    var config = broker.getTopicConfigManager().selectTopicConfig(topic);
    if (config == null || queue >= config.getReadQueueNums()) {
      return found;
    }
    long end = store().getMaxOffsetInQueue(topic, queue);
    for (long at = store().getMinOffsetInQueue(topic, queue); at < end; at++) {
      var result = store().getMessage("interop-reader", topic, queue, at, 1, null);
      for (ByteBuffer bytes : result.getMessageBufferList()) {
        found.add(new long[] {at, logOffsetOf(bytes)});
      }
      result.release();
    }
    return found;
  }

  /** The log offsets that the index gives for each of {@code keys}, which are [topic, key]. */
  public static List<List<Long>> lookUp(JsonObject call) {
    var answers = new ArrayList<List<Long>>();
    for (JsonElement pair : call.getAsJsonArray("keys")) {
      var result = store().queryMessage(pair.getAsJsonArray().get(0).getAsString(),
          pair.getAsJsonArray().get(1).getAsString(), 32, 0, Long.MAX_VALUE);
      answers.add(result.getMessageBufferList().stream().map(Embedded::logOffsetOf).toList());
      result.release();
    }
    return answers;
  }

  /** A group's position in a queue, or -1. */
  public static long committed(JsonObject call) {
    return broker.getConsumerOffsetManager().queryOffset(call.get("group").getAsString(),
        call.get("topic").getAsString(), call.get("queueId").getAsInt());
  }

  static <T> T fill(Properties settings, T config) {
    MixAll.properties2Object(settings, config);
    return config;
  }

  static Field field(Object owner, String name) throws NoSuchFieldException {
    Field field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }

  static boolean await(long millis, Callable<Boolean> condition) throws Exception {
    long start = System.nanoTime();
    while (!condition.call()) {
      if (System.nanoTime() - start > millis * 1_000_000) {
        return false;
      }
      Thread.sleep(5);
    }
    return true;
  }

  private static long logOffsetOf(ByteBuffer record) {
    var message = MessageDecoder.decode(record, false);
    return message == null ? -1 : message.getCommitLogOffset();
  }

  private static DefaultMessageStore store() {
    return (DefaultMessageStore) broker.getMessageStore();
  }

  /** Runs the task of each delay level now. True if all of them ran, and none had work. */
  private static boolean hasDeliveredDelayed() throws ReflectiveOperationException {
    Object service = Release.delayService(broker);
    var executor =
        (ScheduledThreadPoolExecutor) field(service, "deliverExecutorService").get(service);
    var positions = (Map<?, ?>) field(service, "offsetTable").get(service);
    var before = Map.copyOf(positions);
    int ran = 0;
    for (Object queued : executor.getQueue().toArray()) {
      var task = (RunnableScheduledFuture<?>) queued;
      if (!task.isPeriodic() && executor.remove(task)) {
        task.run();
        ran++;
      }
    }
    return ran == field(service, "maxDelayLevel").getInt(service) && before.equals(positions);
  }
}
