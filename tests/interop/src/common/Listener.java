package interop;

import com.google.gson.JsonObject;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyContext;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * A push consumer that runs between calls, and notes every attempt. A message's property named
 * after the group has a letter for each attempt that is to fail: "s" to be retried soon, and "l" to
 * be retried in two hours.
 */
@SuppressWarnings("deprecation") // Nothing else commits the offsets at once.
public final class Listener implements MessageListenerConcurrently {
  private static final int SOON = 1;
  private static final int LATE = 18;
  private static final int HEARTBEAT_MILLIS = 500;
  private static final Map<String, Listener> RUNNING = new HashMap<>();

  private final DefaultMQPushConsumer consumer;
  private final List<Map<String, Object>> attempts = new CopyOnWriteArrayList<>();

  private Listener(JsonObject call) {
    consumer = new DefaultMQPushConsumer(
        call.get("group").getAsString(), call.get("trace").getAsBoolean(), null);
  }

  public static void start(JsonObject call) throws Exception {
    var listener = new Listener(call);
    var consumer = listener.consumer;
    consumer.setNamesrvAddr(Client.of(call).producer.getNamesrvAddr());
    consumer.setInstanceName("listener-" + System.nanoTime());
    consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
    consumer.setMaxReconsumeTimes(call.get("retries").getAsInt());
    consumer.setHeartbeatBrokerInterval(HEARTBEAT_MILLIS);
    consumer.subscribe(call.get("topic").getAsString(), "*");
    consumer.registerMessageListener(listener);
    consumer.start();
    RUNNING.put(consumer.getConsumerGroup(), listener);
  }

  /** The attempts so far. It also sends the consumer's offsets to the broker. */
  public static List<Map<String, Object>> attempts(JsonObject call) {
    Listener listener = RUNNING.get(call.get("group").getAsString());
    listener.consumer.getDefaultMQPushConsumerImpl().persistConsumerOffset();
    return listener.attempts;
  }

  /** Returns all attempts. */
  public static List<Map<String, Object>> stop(JsonObject call) {
    Listener listener = RUNNING.remove(call.get("group").getAsString());
    listener.consumer.shutdown();
    return listener.attempts;
  }

  @Override
  public ConsumeConcurrentlyStatus consumeMessage(
      List<MessageExt> messages, ConsumeConcurrentlyContext context) {
    MessageExt message = messages.get(0);
    String plan = message.getProperties().getOrDefault(consumer.getConsumerGroup(), "");
    int retry = message.getReconsumeTimes();
    boolean succeeds = retry >= plan.length();
    attempts.add(Map.of("msgId", message.getMsgId(), "retry", retry, "succeeded", succeeds,
        "commitLogOffset", message.getCommitLogOffset()));
    if (succeeds) {
      return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
    }
    context.setDelayLevelWhenNextConsume(plan.charAt(retry) == 'l' ? LATE : SOON);
    return ConsumeConcurrentlyStatus.RECONSUME_LATER;
  }
}
