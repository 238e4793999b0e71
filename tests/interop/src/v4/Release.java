package interop;

import org.apache.rocketmq.client.impl.MQAdminImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.compression.CompressorFactory;
import org.apache.rocketmq.common.message.MessageExt;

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
}
