package interop;

import com.google.gson.JsonObject;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.UnknownHostException;
import java.util.Base64;
import java.util.TreeMap;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;

/** RocketMQ's messages to and from JSON, under the field names that mqstore prints. */
final class Messages {
  private Messages() {}

  /** Sets the topic, flag, properties and body of {@code message}. */
  static <T extends Message> T fill(T message, JsonObject json) {
    message.setTopic(json.get("topic").getAsString());
    message.setFlag(integer(json, "flag"));
    message.setBody(Base64.getDecoder().decode(json.get("bodyBase64").getAsString()));
    for (var property : json.getAsJsonObject("properties").entrySet()) {
      MessageAccessor.putProperty(message, property.getKey(), property.getValue().getAsString());
    }
    return message;
  }

  /** Also sets what a broker would before storing, and returns the encoded properties. */
  static String fillRecord(MessageExt message, JsonObject json) throws UnknownHostException {
    fill(message, json);
    message.setQueueId(integer(json, "queueId"));
    message.setSysFlag(integer(json, "sysFlag"));
    message.setReconsumeTimes(integer(json, "reconsumeTimes"));
    message.setBornTimestamp(System.currentTimeMillis());
    message.setBornHost(socket(json.get("bornHost").getAsString()));
    message.setStoreHost(socket(json.get("storeHost").getAsString()));
    return MessageDecoder.messageProperties2String(message.getProperties());
  }

  static JsonObject toJson(MessageExt message) {
    var json = new JsonObject();
    json.addProperty("topic", message.getTopic());
    json.addProperty("queueId", message.getQueueId());
    json.addProperty("queueOffset", message.getQueueOffset());
    json.addProperty("commitLogOffset", message.getCommitLogOffset());
    json.addProperty("storeSize", message.getStoreSize());
    json.addProperty("bodyCRC", message.getBodyCRC());
    json.addProperty("flag", message.getFlag());
    json.addProperty("sysFlag", message.getSysFlag());
    json.addProperty("bornTimestamp", message.getBornTimestamp());
    json.addProperty("bornHost", host(message.getBornHost()));
    json.addProperty("storeTimestamp", message.getStoreTimestamp());
    json.addProperty("storeHost", host(message.getStoreHost()));
    json.addProperty("reconsumeTimes", message.getReconsumeTimes());
    json.addProperty("preparedTransactionOffset", message.getPreparedTransactionOffset());
    json.addProperty(
        "offsetMsgId",
        message instanceof MessageClientExt client ? client.getOffsetMsgId() : message.getMsgId());
    var properties = new TreeMap<String, String>();
    if (message.getProperties() != null) {
      properties.putAll(message.getProperties());
    }
    json.add("properties", ToolServer.GSON.toJsonTree(properties));
    byte[] body = message.getBody() == null ? new byte[0] : message.getBody();
    json.addProperty("bodyBase64", Base64.getEncoder().encodeToString(body));
    return json;
  }

  /** An optional number, 0 when absent. */
  static int integer(JsonObject json, String name) {
    return json.has(name) ? json.get(name).getAsInt() : 0;
  }

  private static SocketAddress socket(String host) throws UnknownHostException {
    int colon = host.lastIndexOf(':');
    return new InetSocketAddress(InetAddress.getByName(host.substring(0, colon)),
        Integer.parseInt(host.substring(colon + 1)));
  }

  private static String host(SocketAddress socket) {
    var address = (InetSocketAddress) socket;
    String ip = address.getAddress().getHostAddress();
    return (address.getAddress() instanceof Inet6Address ? "[" + ip + "]" : ip)
        + ":" + address.getPort();
  }
}
