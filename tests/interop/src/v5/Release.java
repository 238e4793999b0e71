package interop;

import org.apache.rocketmq.client.impl.MQAdminImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.MessageExt;

/** The calls whose spelling is particular to RocketMQ 5.x. */
final class Release {
  private Release() {}

  static void compressWith(DefaultMQProducer producer, CompressionType type) {
    producer.setCompressType(type);
  }

  static MessageExt viewMessage(MQAdminImpl admin, String topic, String id) throws Exception {
    return admin.viewMessage(topic, id);
  }
}
