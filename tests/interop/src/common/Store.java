package interop;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.rocketmq.broker.offset.ConsumerOffsetManager;
import org.apache.rocketmq.common.MixAll;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.config.MessageStoreConfig;

/** RocketMQ's store module without a broker, on one directory at a time. */
public final class Store {
  private static DefaultMessageStore store;

  /** A consume queue entry. The last two are null outside batch queues and ext files. */
  public record Entry(String topic, int queueId, long queueOffset, long commitLogOffset, int size,
      long tagsCode, Short batchSize, Long msgStoreTime) {}

  public record Queue(String topic, int queueId, long minOffset, long maxOffset) {}

  private Store() {}

  /** Loads the store, which recovers it and so may change it. */
  public static void open(JsonObject call) throws Exception {
    var settings = new Properties();
    call.getAsJsonObject("conf").asMap()
        .forEach((key, value) -> settings.setProperty(key, value.getAsString()));
    var config = new MessageStoreConfig();
    MixAll.properties2Object(settings, config);
    store = Release.newStore(config, call.getAsJsonObject("topicAttributes"));
    if (!store.load()) {
      throw new IllegalStateException("RocketMQ cannot load " + config.getStorePathRootDir());
    }
    if (call.get("start").getAsBoolean()) {
      store.start();
    }
  }

  public static void close(JsonObject call) {
    store.shutdown();
  }

  /** Appends records that no client could send, such as those with IPv6 hosts. */
  public static void put(JsonObject call) throws Exception {
    for (JsonElement message : call.getAsJsonArray("messages")) {
      var result = Release.put(store, message.getAsJsonObject());
      if (!result.isOk()) {
        throw new IllegalStateException(result + " for " + message);
      }
    }
  }

  public static Map<String, Long> extent(JsonObject call) {
    return Map.of(
        "minCommitLogOffset", store.getMinPhyOffset(),
        "maxCommitLogOffset", store.getMaxPhyOffset(),
        "dispatchBehindBytes", store.dispatchBehindBytes());
  }

  /** Walks the log as dispatch does. */
  public static List<JsonObject> records(JsonObject call) {
    var records = new ArrayList<JsonObject>();
    var log = store.getCommitLog();
    for (long offset = log.getMinOffset(); offset < log.getMaxOffset(); ) {
      var mapped = log.getData(offset);
      var found = log.checkMessageAndReturnSize(mapped.getByteBuffer(), false, false);
      mapped.release();
      if (!found.isSuccess()) {
        throw new IllegalStateException("RocketMQ cannot read the log at " + offset);
      } else if (found.getMsgSize() == 0) {
        offset = log.rollNextFile(offset);
      } else {
        records.add(recordAt(found.getCommitLogOffset(), found.getMsgSize()));
        offset = found.getCommitLogOffset() + found.getMsgSize();
      }
    }
    return records;
  }

  public static List<Queue> queues(JsonObject call) {
    var queues = new ArrayList<Queue>();
    new TreeMap<>(store.getConsumeQueueTable()).forEach((topic, byId) ->
        new TreeMap<>(byId).forEach((id, queue) -> queues.add(
            new Queue(topic, id, queue.getMinOffsetInQueue(), queue.getMaxOffsetInQueue()))));
    return queues;
  }

  public static List<Entry> entries(JsonObject call) throws Exception {
    var entries = new ArrayList<Entry>();
    for (Queue queue : queues(call)) {
      entries.addAll(Release.entries(store, queue.topic(), queue.queueId()));
    }
    return entries;
  }

  /** The log offsets that the index gives for a key, hash collisions included. */
  public static TreeSet<Long> lookUp(JsonObject call) {
    var result = store.queryMessage(call.get("topic").getAsString(), call.get("key").getAsString(),
        Integer.MAX_VALUE >> 12, 0, Long.MAX_VALUE);
    var offsets = new TreeSet<Long>();
    for (ByteBuffer bytes : result.getMessageBufferList()) {
      offsets.add(MessageDecoder.decode(bytes, false).getCommitLogOffset());
    }
    result.release();
    return offsets;
  }

  public static long offsetAtTime(JsonObject call) {
    return store.getOffsetInQueueByTime(call.get("topic").getAsString(),
        call.get("queueId").getAsInt(), call.get("timestamp").getAsLong());
  }

  /** The table in the text of a consumerOffset.json. */
  public static Object consumerOffsets(JsonObject call) {
    var manager = new ConsumerOffsetManager();
    manager.decode(call.get("text").getAsString());
    return manager.getOffsetTable();
  }

  private static JsonObject recordAt(long offset, int size) {
    var mapped = store.selectOneMessageByOffset(offset, size);
    MessageExt message = MessageDecoder.decode(mapped.getByteBuffer().slice(), true, true);
    // When 5.x decompresses, it clears the flag that says so.
    message.setSysFlag(MessageDecoder.decode(mapped.getByteBuffer().slice(), false).getSysFlag());
    mapped.release();
    return Messages.toJson(message);
  }
}
