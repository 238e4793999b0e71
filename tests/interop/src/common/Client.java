package interop;

import com.google.gson.JsonObject;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.MQClientManager;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;

/** The real producer and consumer. Each cluster has its own, so that no route is stale. */
@SuppressWarnings("deprecation") // Only the old pull consumer takes an offset with each pull.
public final class Client {
  static final int TIMEOUT_MILLIS = 30_000;
  private static final Map<String, Client> OPEN = new HashMap<>();

  final TransactionMQProducer producer;
  final DefaultMQPullConsumer consumer;
  final MQClientInstance instance;

  private Client(JsonObject call) throws MQClientException {
    RPCHook signer = null;
    if (call.has("accessKey")) {
      signer = new AclClientRPCHook(new SessionCredentials(
          call.get("accessKey").getAsString(), call.get("secretKey").getAsString()));
    }
    System.setProperty("com.rocketmq.recall.default.trace.enable", "true");
    producer = new TransactionMQProducer(null, "interop-producer", signer, call.has("trace"), null);
    producer.setSendMsgTimeout(TIMEOUT_MILLIS);
    producer.setTransactionListener(new Sender.Outcomes());
    consumer = new DefaultMQPullConsumer("interop-reader", signer);
    consumer.setConsumerPullTimeoutMillis(TIMEOUT_MILLIS);
    for (ClientConfig config : new ClientConfig[] {producer, consumer}) {
      config.setNamesrvAddr(call.get("namesrv").getAsString());
      config.setInstanceName(call.get("client").getAsString());
      config.setUseTLS(call.get("tls").getAsBoolean());
      config.setMqClientApiTimeout(TIMEOUT_MILLIS);
    }
    producer.start();
    consumer.start();
    instance = MQClientManager.getInstance().getOrCreateMQClientInstance(producer);
  }

  static Client of(JsonObject call) {
    return OPEN.get(call.get("client").getAsString());
  }

  public static void open(JsonObject call) throws MQClientException {
    OPEN.put(call.get("client").getAsString(), new Client(call));
  }

  public static void close(JsonObject call) {
    Client client = OPEN.remove(call.get("client").getAsString());
    client.consumer.shutdown();
    client.producer.shutdown();
  }

  /** Any request of the remoting protocol, by its code and header fields. */
  public static Map<String, Object> request(JsonObject call) throws Exception {
    var request = RemotingCommand.createRequestCommand(call.get("code").getAsInt(), null);
    for (var field : call.getAsJsonObject("fields").entrySet()) {
      request.addExtField(field.getKey(), field.getValue().getAsString());
    }
    if (call.has("body")) {
      request.setBody(call.get("body").getAsString().getBytes(StandardCharsets.UTF_8));
    }
    RemotingCommand response = of(call).instance.getMQClientAPIImpl().getRemotingClient()
        .invokeSync(call.get("address").getAsString(), request, TIMEOUT_MILLIS);
    byte[] body = response.getBody() == null ? new byte[0] : response.getBody();
    return Map.of(
        "code", response.getCode(),
        "remark", response.getRemark() == null ? "" : response.getRemark(),
        "fields", response.getExtFields() == null ? Map.of() : response.getExtFields(),
        "bodyBase64", Base64.getEncoder().encodeToString(body));
  }
}
