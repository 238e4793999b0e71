package interop;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.client.impl.MQAdminImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.BrokerConfig;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.attribute.CQType;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.config.AbstractRocksDBStorage;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageExtBrokerInner;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyServerConfig;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.PutMessageResult;
import org.apache.rocketmq.store.config.MessageStoreConfig;
import org.apache.rocketmq.store.stats.BrokerStatsManager;
import org.apache.rocketmq.store.timer.TimerMessageStore;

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

  static BrokerController newBroker(Properties settings) {
    return new BrokerController(Embedded.fill(settings, new BrokerConfig()),
        Embedded.fill(settings, new NettyServerConfig()), new NettyClientConfig(),
        Embedded.fill(settings, new MessageStoreConfig()));
  }

  /** Starts the store, and what delivers timers and delayed messages, in the broker's order. */
  static void start(BrokerController broker, boolean firesTimers) throws Exception {
    broker.getMessageStore().start();
    var timers = broker.getTimerMessageStore();
    if (timers != null && firesTimers) {
      // Each flush compares 38 MB byte by byte, and nobody reads these files again.
      Embedded.field(timers, "timerFlushService").set(timers, timers.new TimerFlushService() {
        @Override
        public void run() {}
      });
      timers.start();
      // A whole broker opens its ports now, which gives it the time to schedule a short backlog.
      Embedded.await(5000, () -> hasFiredTimers(broker, Long.MIN_VALUE));
    }
    broker.changeScheduleServiceStatus(true);
  }

  static Object delayService(BrokerController broker) {
    return broker.getScheduleMessageService();
  }

  /** Whether every timer record is scheduled, and every slot before {@code until} is done. */
  static boolean hasFiredTimers(BrokerController broker, long until) throws Exception {
    var timers = broker.getTimerMessageStore();
    if (timers == null) {
      return true;
    }
    timers.getEnqueueGetService().wakeup();
    timers.getDequeueGetService().wakeup();
    return timers.getCommitReadTimeMs() + timers.getPrecisionMs() > until
        && timers.getCommitQueueOffset()
            >= broker.getMessageStore().getMaxOffsetInQueue(TimerMessageStore.TIMER_TOPIC, 0);
  }

  /** Frees what this part of a broker holds outside the heap. */
  static void free(Object part) {
    if (part instanceof AbstractRocksDBStorage database) {
      database.shutdown();
    }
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
