package interop;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Map;

/**
 * One JVM for all the tools of a release. A line {"call": "Class.method", ...} on standard input
 * goes to that public static method, which takes the line as a JsonObject. The answer is one line,
 * {"result": ...} or {"error": "..."}.
 */
public final class ToolServer {
  static final Gson GSON = new GsonBuilder().disableHtmlEscaping().create();

  private ToolServer() {}

  public static void main(String[] arguments) throws IOException {
    var answers =
        new PrintStream(new FileOutputStream(FileDescriptor.out), true, StandardCharsets.UTF_8);
    System.setOut(System.err); // RocketMQ prints now and then.
    var calls = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = calls.readLine(); line != null; line = calls.readLine()) {
      answers.println(GSON.toJson(answer(JsonParser.parseString(line).getAsJsonObject())));
    }
    Runtime.getRuntime().halt(0);
  }

  private static Map<String, Object> answer(JsonObject call) {
    String[] name = call.get("call").getAsString().split("\\.");
    try {
      var method = Class.forName("interop." + name[0]).getMethod(name[1], JsonObject.class);
      return Collections.singletonMap("result", method.invoke(null, call));
    } catch (ReflectiveOperationException e) {
      Throwable cause = e instanceof InvocationTargetException ? e.getCause() : e;
      cause.printStackTrace();
      return Map.of("error", cause.toString());
    }
  }
}
