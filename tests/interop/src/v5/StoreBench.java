package interop;

import com.alibaba.fastjson.JSON;
import com.google.gson.JsonObject;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.UtilAll;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientIDSetter;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageExtBrokerInner;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.PutMessageResult;
import org.apache.rocketmq.store.config.FlushDiskType;
import org.apache.rocketmq.store.config.MessageStoreConfig;
import org.apache.rocketmq.store.index.IndexFile;

/**
 * RocketMQ's side of the benchmark: JOB PLACE COUNT BODY_BYTES. It prints seconds by name, timed
 * in-process. It makes its messages in memory, where mqstore must also parse them.
 */
public final class StoreBench {
  private static final int TOPICS = 4;
  private static final int QUEUES = 16;
  private static final int IN_FLIGHT = 4096;
  private static final int BATCH = 1024;
  private static final InetSocketAddress HOST = new InetSocketAddress("127.0.0.1", 10911);

  private final Map<String, Double> seconds = new LinkedHashMap<>();
  private final String place;
  private final int count;
  private final byte[] body;
  private DefaultMessageStore store;

  private interface Job {
    void run() throws Exception;
  }

  private StoreBench(String place, int count, int bodyBytes) {
    this.place = place;
    this.count = count;
    this.body = "x".repeat(bodyBytes).getBytes(StandardCharsets.UTF_8);
  }

  public static void main(String[] arguments) {
    int status = 0;
    try {
      var bench = new StoreBench(
          arguments[1], Integer.parseInt(arguments[2]), Integer.parseInt(arguments[3]));
      switch (arguments[0]) {
        case "store" -> bench.storeJobs();
        case "sync" -> bench.syncAppend();
        case "look-up" -> bench.lookUp();
        default -> bench.produce();
      }
      System.out.println(JSON.toJSONString(bench.seconds));
    } catch (Exception error) {
      error.printStackTrace();
      status = 1;
    }
    Runtime.getRuntime().halt(status);
  }

  private void time(String name, Job job) throws Exception {
    long start = System.nanoTime();
    job.run();
    seconds.put(name, (System.nanoTime() - start) / 1e9);
  }

  private static void require(boolean condition, Object what) {
    if (!condition) {
      throw new IllegalStateException(String.valueOf(what));
    }
  }

  private void open(FlushDiskType flush) throws Exception {
    var config = new MessageStoreConfig();
    config.setStorePathRootDir(place);
    config.setFlushDiskType(flush);
    config.setSyncFlushTimeout(60_000);
    config.setTimerWheelEnable(false);
    store = Release.newStore(config, new JsonObject());
    require(store.load(), "cannot load " + place);
  }

  private void storeJobs() throws Exception {
    open(FlushDiskType.ASYNC_FLUSH);
    store.start();
    time("append", this::append);
    time("verify", this::checkCrcs);
    time("dump", this::dump);
    store.shutdown();
    for (String name : new String[] {"consumequeue", "index", "checkpoint"}) {
      UtilAll.deleteFile(new File(place, name));
    }
    Files.createFile(Path.of(place, "abort"));
    time("reput", () -> open(FlushDiskType.ASYNC_FLUSH));
    require(store.getMaxOffsetInQueue("topic0", 0) == (count + QUEUES - 1) / QUEUES, "not rebuilt");
  }

  private void syncAppend() throws Exception {
    open(FlushDiskType.SYNC_FLUSH);
    store.start();
    time("sync", this::append);
  }

  private <T extends Message> T fill(T message, int n) {
    message.setTopic("topic" + n % TOPICS);
    message.setBody(body);
    message.setTags("tag" + n % 7);
    message.setKeys("order-" + n);
    MessageClientIDSetter.setUniqID(message);
    return message;
  }

  private void append() throws Exception {
    var waiting = new ArrayDeque<CompletableFuture<PutMessageResult>>();
    for (int n = 0; n < count; n++) {
      var message = fill(new MessageExtBrokerInner(), n);
      message.setQueueId(n % QUEUES / TOPICS);
      message.setBornHost(HOST);
      message.setStoreHost(HOST);
      message.setPropertiesString(MessageDecoder.messageProperties2String(message.getProperties()));
      waiting.add(store.asyncPutMessage(message));
      while (waiting.size() > (n + 1 < count ? IN_FLIGHT : 0)) {
        var result = waiting.remove().get();
        require(result.isOk(), result);
      }
    }
    while (store.dispatchBehindBytes() > 0 || store.flush() < store.getMaxPhyOffset()) {
      Thread.sleep(1);
    }
  }

  private void checkCrcs() {
    var log = store.getCommitLog();
    int seen = 0;
    for (long start = 0; start < log.getMaxOffset(); start = log.rollNextFile(start)) {
      var mapped = log.getData(start);
      var bytes = mapped.getByteBuffer();
      while (bytes.hasRemaining()
          && log.checkMessageAndReturnSize(bytes, true, false).getMsgSize() > 0) {
        seen++;
      }
      mapped.release();
    }
    require(seen == count, seen + " records");
  }

  private void dump() throws Exception {
    var log = store.getCommitLog();
    try (var out = new BufferedOutputStream(new FileOutputStream("/dev/null"), 1 << 20)) {
      for (long start = 0; start < log.getMaxOffset(); start = log.rollNextFile(start)) {
        var mapped = log.getData(start);
        var bytes = mapped.getByteBuffer();
        while (bytes.hasRemaining()
            && bytes.getInt(bytes.position() + 4) == MessageDecoder.MESSAGE_MAGIC_CODE) {
          out.write(JSON.toJSONBytes(fields(MessageDecoder.decode(bytes))));
          out.write('\n');
        }
        mapped.release();
      }
    }
  }

  private static Map<String, Object> fields(MessageExt message) {
    return Map.of("topic", message.getTopic(), "queueId", message.getQueueId(),
        "queueOffset", message.getQueueOffset(), "commitLogOffset", message.getCommitLogOffset(),
        "offsetMsgId", message.getMsgId(), "bornTimestamp", message.getBornTimestamp(),
        "storeTimestamp", message.getStoreTimestamp(), "bornHost", message.getBornHostString(),
        "properties", message.getProperties(),
        "body", new String(message.getBody(), StandardCharsets.UTF_8));
  }

  /** The least that a JVM can do for the first message's key: no store is loaded or recovered. */
  private void lookUp() throws Exception {
    var config = new MessageStoreConfig();
    var index = new IndexFile(new File(place, "index").listFiles()[0].getPath(),
        config.getMaxHashSlotNum(), config.getMaxIndexNum(), 0, 0);
    index.load();
    var offsets = new ArrayList<Long>();
    index.selectPhyOffset(offsets, "topic0#order-0", 64, 0, Long.MAX_VALUE);
    require(offsets.contains(0L), "the key was not found");
    try (var log = FileChannel.open(Path.of(place, "commitlog", "0".repeat(20)))) {
      var bytes = ByteBuffer.allocate(1 << 16);
      log.read(bytes, 0);
      System.err.println(JSON.toJSONString(fields(MessageDecoder.decode(bytes.flip()))));
    }
  }

  /** One request in flight for each queue, which is what keeps its order. */
  private void produce() throws Exception {
    var producer = new DefaultMQProducer("bench");
    producer.setNamesrvAddr(place);
    producer.setSendMsgTimeout(60_000);
    producer.start();
    var senders = new ArrayList<Callable<Void>>();
    for (int first = 0; first < QUEUES; first++) {
      int lane = first;
      senders.add(() -> sendQueue(producer, lane));
    }
    var system = (com.sun.management.OperatingSystemMXBean)
        ManagementFactory.getOperatingSystemMXBean();
    long cpuBefore = system.getProcessCpuTime();
    time("replay", () -> {
      for (var done : Executors.newFixedThreadPool(QUEUES).invokeAll(senders)) {
        done.get();
      }
    });
    seconds.put("replay CPU", (system.getProcessCpuTime() - cpuBefore) / 1e9);
  }

  private Void sendQueue(DefaultMQProducer producer, int lane) throws Exception {
    var queue = new MessageQueue("topic" + lane % TOPICS, "broker-a", lane / TOPICS);
    var batch = new ArrayList<Message>();
    for (int n = lane; n < count; n += QUEUES) {
      batch.add(fill(new Message(), n));
      if (batch.size() == BATCH || n + QUEUES >= count) {
        producer.send(batch, queue);
        batch.clear();
      }
    }
    return null;
  }
}
