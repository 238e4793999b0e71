package interop;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.client.impl.MQAdminImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.BrokerConfig;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.compression.CompressorFactory;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyServerConfig;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.MessageExtBrokerInner;
import org.apache.rocketmq.store.PutMessageResult;
import org.apache.rocketmq.store.config.MessageStoreConfig;
import org.apache.rocketmq.store.stats.BrokerStatsManager;

/** The calls whose spelling is particular to RocketMQ 4.x. */
final class Release {
  private Release() {}

  @SuppressWarnings("deprecation")
  static void compressWith(DefaultMQProducer producer, CompressionType type)
      throws ReflectiveOperationException {
    // The setter changes the flag that is sent, but not the compressor.
    var implementation = producer.getDefaultMQProducerImpl();
    implementation.setCompressType(type);
    var compressor = implementation.getClass().getDeclaredField("compressor");
    compressor.setAccessible(true);
    compressor.set(implementation, CompressorFactory.getCompressor(type));
  }

  static MessageExt viewMessage(MQAdminImpl admin, String topic, String id) throws Exception {
    return admin.viewMessage(id);
  }

  static DefaultMessageStore newStore(MessageStoreConfig config, JsonObject topicAttributes)
      throws IOException {
    return new DefaultMessageStore(config, new BrokerStatsManager("interop", true),
        (topic, queue, offset, tag, time, bitmap, properties) -> { }, new BrokerConfig());
  }

  static BrokerController newBroker(Properties settings) {
    return new BrokerController(Embedded.fill(settings, new BrokerConfig()),
        Embedded.fill(settings, new NettyServerConfig()), new NettyClientConfig(),
        Embedded.fill(settings, new MessageStoreConfig()));
  }

  /** Starts the store, and what delivers delayed messages. */
  static void start(BrokerController broker, boolean firesTimers) throws Exception {
    broker.getMessageStore().start();
  }

  static Object delayService(BrokerController broker) {
    return ((DefaultMessageStore) broker.getMessageStore()).getScheduleMessageService();
  }

  static boolean hasFiredTimers(BrokerController broker, long until) {
    return true;
  }

  /** Frees what this part of a broker holds outside the heap. */
  static void free(Object part) {}

  static PutMessageResult put(DefaultMessageStore store, JsonObject json) throws IOException {
    var message = new MessageExtBrokerInner();
    message.setPropertiesString(Messages.fillRecord(message, json));
    return store.putMessage(message);
  }

  static List<Store.Entry> entries(DefaultMessageStore store, String topic, int queueId) {
    var queue = store.findConsumeQueue(topic, queueId);
    var entries = new ArrayList<Store.Entry>();
    for (long n = queue.getMinOffsetInQueue(); n < queue.getMaxOffsetInQueue(); n++) {
      var mapped = queue.getIndexBuffer(n);
      if (mapped == null) {
        continue; // A fully expired queue claims to start at 0, in files that are gone.
      }
      var bytes = mapped.getByteBuffer();
      entries.add(new Store.Entry(
          topic, queueId, n, bytes.getLong(), bytes.getInt(), bytes.getLong(), null, null));
      mapped.release();
    }
    return entries;
  }
}
