package interop;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** Sends with the real producer. */
public final class Sender {
  private Sender() {}

  /** Ends a transaction as its sender asked, and never resolves one that the broker asks about. */
  static final class Outcomes implements TransactionListener {
    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object outcome) {
      return switch ((String) outcome) {
        case "commit" -> LocalTransactionState.COMMIT_MESSAGE;
        case "rollback" -> LocalTransactionState.ROLLBACK_MESSAGE;
        default -> LocalTransactionState.UNKNOW;
      };
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
      return LocalTransactionState.UNKNOW;
    }
  }

  public static List<Map<String, Object>> send(JsonObject call) throws Exception {
    var producer = Client.of(call).producer;
    String broker = call.get("broker").getAsString();
    var receipts = new ArrayList<Map<String, Object>>();
    for (JsonElement item : call.getAsJsonArray("messages")) {
      SendResult result = sendOne(producer, broker, item.getAsJsonObject());
      receipts.add(Map.of(
          "status", result.getSendStatus(),
          "topic", result.getMessageQueue().getTopic(),
          "queueId", result.getMessageQueue().getQueueId(),
          "queueOffset", result.getQueueOffset(),
          "msgId", result.getMsgId(),
          "offsetMsgId", result.getOffsetMsgId() == null ? "" : result.getOffsetMsgId()));
    }
    return receipts;
  }

  private static SendResult sendOne(TransactionMQProducer producer, String broker, JsonObject json)
      throws Exception {
    var queue = new MessageQueue(
        json.get("topic").getAsString(), broker, Messages.integer(json, "queueId"));
    if (json.has("batch")) {
      var batch = new ArrayList<Message>();
      for (JsonElement member : json.getAsJsonArray("batch")) {
        batch.add(Messages.fill(new Message(), member.getAsJsonObject()));
      }
      return producer.send(batch, queue);
    }
    String compression = json.has("compress") ? json.get("compress").getAsString() : "zlib";
    Release.compressWith(producer, CompressionType.valueOf(compression.toUpperCase(Locale.ROOT)));
    Message message = Messages.fill(new Message(), json);
    if (json.has("transaction")) {
      return producer.sendMessageInTransaction(message, json.get("transaction").getAsString());
    }
    if (json.has("recall")) {
      SendResult result = producer.send(message, queue);
      // Only 5.x has these methods.
      Object handle = SendResult.class.getMethod("getRecallHandle").invoke(result);
      producer.getClass().getMethod("recallMessage", String.class, String.class)
          .invoke(producer, message.getTopic(), handle);
      return result;
    }
    return json.has("queueId") ? producer.send(message, queue) : producer.send(message);
  }
}
