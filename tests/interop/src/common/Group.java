package interop;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;

/** An application's push consumer, which starts where the broker says that its group is. */
public final class Group {
  private static final int QUIET_MILLIS = 500;

  private Group() {}

  /** The log offsets of the expected number of messages, and of any more that follow at once. */
  public static List<Long> consume(JsonObject call) throws Exception {
    var consumer = new DefaultMQPushConsumer(call.get("group").getAsString());
    consumer.setNamesrvAddr(Client.of(call).producer.getNamesrvAddr());
    consumer.setInstanceName("group-" + System.nanoTime());
    consumer.subscribe(call.get("topic").getAsString(), "*");
    // The client may skip the heartbeat that announces its retry topic, and wait for the next.
    consumer.setHeartbeatBrokerInterval(QUIET_MILLIS);
    var arrived = new LinkedBlockingQueue<Long>();
    consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
      messages.forEach(message -> arrived.add(message.getCommitLogOffset()));
      return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
    });
    consumer.start();
    try {
      var offsets = new ArrayList<Long>();
      while (true) {
        boolean more = offsets.size() < call.get("expected").getAsInt();
        Long offset =
            arrived.poll(more ? Client.TIMEOUT_MILLIS : QUIET_MILLIS, TimeUnit.MILLISECONDS);
        if (offset == null) {
          return offsets;
        }
        offsets.add(offset);
      }
    } finally {
      consumer.shutdown();
    }
  }
}
