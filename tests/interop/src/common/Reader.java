package interop;

import com.google.gson.JsonObject;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.message.MessageConst;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** Reads with the real consumer. */
@SuppressWarnings("deprecation") // See Client.
public final class Reader {
  private static final int PULL_BATCH = 32;
  private static final int NO_MESSAGE = 208;

  private Reader() {}

  /** Every message of one queue that the selector passes, with the position it was pulled from. */
  public static List<JsonObject> pull(JsonObject call) throws Exception {
    var consumer = Client.of(call).consumer;
    var queue = new MessageQueue(call.get("topic").getAsString(),
        call.get("broker").getAsString(), call.get("queueId").getAsInt());
    MessageSelector selector = call.has("sql")
        ? MessageSelector.bySql(call.get("sql").getAsString())
        : MessageSelector.byTag(call.get("tags").getAsString());
    var messages = new ArrayList<JsonObject>();
    long position = call.get("start").getAsLong();
    while (position < call.get("end").getAsLong()) {
      PullResult result = consumer.pull(queue, selector, position, PULL_BATCH);
      if (!found(result).isEmpty() && found(result).size() != advance(result, position)) {
        // Some entries gave no message. A pull of one ends right after the entry that did.
        result = consumer.pull(queue, selector, position, 1);
      }
      if (advance(result, position) <= 0) {
        throw new IllegalStateException(queue + " is stuck at " + position + ": " + result);
      }
      position = result.getNextBeginOffset() - found(result).size();
      for (MessageExt message : found(result)) {
        message.getProperties().remove(MessageConst.PROPERTY_MIN_OFFSET);
        message.getProperties().remove(MessageConst.PROPERTY_MAX_OFFSET);
        JsonObject json = Messages.toJson(message);
        json.addProperty("position", position++);
        messages.add(json);
      }
    }
    return messages;
  }

  public static List<JsonObject> byKey(JsonObject call) throws Exception {
    var admin = Client.of(call).instance.getMQAdminImpl();
    String topic = call.get("topic").getAsString();
    String key = call.get("key").getAsString();
    try {
      var result = call.get("unique").getAsBoolean()
          ? admin.queryMessageByUniqKey(topic, key, 64, 0, Long.MAX_VALUE)
          : admin.queryMessage(topic, key, 64, 0, Long.MAX_VALUE);
      return result.getMessageList().stream().map(Messages::toJson).toList();
    } catch (MQClientException e) {
      if (e.getResponseCode() == NO_MESSAGE) {
        return List.of();
      }
      throw e;
    }
  }

  public static JsonObject byOffsetId(JsonObject call) throws Exception {
    return Messages.toJson(Release.viewMessage(Client.of(call).instance.getMQAdminImpl(),
        call.get("topic").getAsString(), call.get("id").getAsString()));
  }

  /** The records in the body of a response, such as that to a pop. */
  public static List<JsonObject> decode(JsonObject call) {
    byte[] records = Base64.getDecoder().decode(call.get("bodyBase64").getAsString());
    return MessageDecoder.decodes(ByteBuffer.wrap(records)).stream().map(Messages::toJson).toList();
  }

  private static List<MessageExt> found(PullResult result) {
    return result.getMsgFoundList() == null ? List.of() : result.getMsgFoundList();
  }

  private static long advance(PullResult result, long position) {
    return result.getNextBeginOffset() - position;
  }
}
