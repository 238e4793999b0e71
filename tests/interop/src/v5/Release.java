package interop;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.client.impl.MQAdminImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.BrokerConfig;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.attribute.CQType;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageExtBrokerInner;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.PutMessageResult;
import org.apache.rocketmq.store.config.MessageStoreConfig;
import org.apache.rocketmq.store.stats.BrokerStatsManager;

/** The calls whose spelling is particular to RocketMQ 5.x. */
final class Release {
  private Release() {}

  static void compressWith(DefaultMQProducer producer, CompressionType type) {
    producer.setCompressType(type);
  }

  static MessageExt viewMessage(MQAdminImpl admin, String topic, String id) throws Exception {
    return admin.viewMessage(topic, id);
  }

  static DefaultMessageStore newStore(MessageStoreConfig config, JsonObject topicAttributes)
      throws IOException {
    var topics = new ConcurrentHashMap<String, TopicConfig>();
    for (String name : topicAttributes.keySet()) {
      var topic = new TopicConfig(name);
      topicAttributes.getAsJsonObject(name).asMap()
          .forEach((key, value) -> topic.getAttributes().put(key, value.getAsString()));
      topics.put(name, topic);
    }
    return new DefaultMessageStore(config, new BrokerStatsManager("interop", true),
        (topic, queue, offset, tag, time, bitmap, properties) -> { }, new BrokerConfig(), topics);
  }

  static PutMessageResult put(DefaultMessageStore store, JsonObject json) throws IOException {
    var message = new MessageExtBrokerInner();
    message.setPropertiesString(Messages.fillRecord(message, json));
    return store.putMessage(message);
  }

  static List<Store.Entry> entries(DefaultMessageStore store, String topic, int queueId)
      throws Exception {
    var queue = store.findConsumeQueue(topic, queueId);
    boolean batches = queue.getCQType() == CQType.BatchCQ;
    var entries = new ArrayList<Store.Entry>();
    for (long n = queue.getMinOffsetInQueue(); n < queue.getMaxOffsetInQueue(); ) {
      var unit = queue.get(n);
      entries.add(new Store.Entry(topic, queueId, unit.getQueueOffset(), unit.getPos(),
          unit.getSize(), unit.getTagsCode(), batches ? unit.getBatchNum() : null,
          unit.getCqExtUnit() == null ? null : unit.getCqExtUnit().getMsgStoreTime()));
      n = unit.getQueueOffset() + unit.getBatchNum();
    }
    return entries;
  }
}
