package interop;

import java.io.Closeable;
import java.io.RandomAccessFile;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.nio.channels.Channel;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.Timer;
import java.util.concurrent.ExecutorService;
import org.apache.rocketmq.common.ServiceThread;

/** Ends an embedded broker at once. Its own shutdown sleeps for seconds. */
final class Killer {
  private Killer() {}

  /** Throws if a thread does not end, and then the JVM is of no further use. */
  static void kill(Object broker) throws Exception {
    Set<Object> parts = Collections.newSetFromMap(new IdentityHashMap<>());
    collect(broker, parts);
    var threads = new ArrayList<Thread>();
    for (Object part : parts) {
      if (part instanceof ServiceThread service) {
        service.makeStop();
      } else if (part instanceof ExecutorService executor) {
        executor.shutdownNow();
      } else if (part instanceof Timer timer) {
        timer.cancel();
      } else if (part instanceof Thread thread && thread != Thread.currentThread()) {
        threads.add(thread);
      }
    }
    boolean ended = Embedded.await(5000, () -> {
      threads.removeIf(thread -> !thread.isAlive());
      threads.forEach(Thread::interrupt);
      return threads.isEmpty();
    });
    if (!ended) {
      throw new IllegalStateException("still running: " + threads);
    }
    for (Object part : parts) {
      if (part instanceof Channel || part instanceof Selector || part instanceof RandomAccessFile) {
        ((Closeable) part).close();
      }
      Release.free(part);
    }
  }

  /** Adds all that can be reached through RocketMQ's own objects. */
  private static void collect(Object part, Set<Object> parts) throws IllegalAccessException {
    if (part == null || part instanceof String || part instanceof Number || !parts.add(part)) {
      return;
    }
    for (Object member : membersOf(part)) {
      collect(member, parts);
    }
  }

  private static List<Object> membersOf(Object part) throws IllegalAccessException {
    if (part instanceof Object[] array) {
      return Arrays.asList(array);
    } else if (part instanceof Map<?, ?> map) {
      return new ArrayList<>(map.values());
    } else if (part instanceof List<?> || part instanceof Set<?>) {
      return new ArrayList<>((Collection<?>) part);
    }
    var members = new ArrayList<Object>();
    for (Class<?> type = part.getClass(); isRocketMq(type); type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (!Modifier.isStatic(field.getModifiers()) && !field.getType().isPrimitive()) {
          field.setAccessible(true);
          members.add(field.get(part));
        }
      }
    }
    return members;
  }

  private static boolean isRocketMq(Class<?> type) {
    String name = type.getName();
    return name.startsWith("org.apache.rocketmq.") && !name.contains(".logging.");
  }
}
