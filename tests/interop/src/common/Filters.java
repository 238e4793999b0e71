package interop;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.StringReader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.filter.expression.EvaluationContext;
import org.apache.rocketmq.filter.expression.Expression;
import org.apache.rocketmq.filter.expression.MQFilterException;
import org.apache.rocketmq.filter.parser.SelectorParser;
import org.apache.rocketmq.filter.parser.SelectorParserConstants;

/** RocketMQ's SQL92 filter module, without a broker. */
public final class Filters {
  private Filters() {}

  private record Properties(JsonObject values) implements EvaluationContext {
    @Override
    public Object get(String name) {
      return values.has(name) ? values.get(name).getAsString() : null;
    }

    @Override
    public Map<String, Object> keyValues() {
      throw new UnsupportedOperationException();
    }
  }

  /**
   * For each expression: "refused", "tail" if the parser ignores its end, or a letter for each set
   * of properties, which is y for a match, e for an evaluation error and n otherwise.
   */
  public static List<String> judge(JsonObject call) throws Exception {
    var results = new ArrayList<String>();
    for (JsonElement text : call.getAsJsonArray("expressions")) {
      Expression expression;
      try {
        expression = SelectorParser.parse(text.getAsString());
      } catch (MQFilterException e) {
        results.add("refused");
        continue;
      }
      var letters = new StringBuilder();
      for (JsonElement values : call.getAsJsonArray("properties")) {
        letters.append(verdict(expression, new Properties(values.getAsJsonObject())));
      }
      results.add(hasTail(text.getAsString()) ? "tail" : letters.toString());
    }
    return results;
  }

  private static char verdict(Expression expression, Properties properties) {
    try {
      return Boolean.TRUE.equals(expression.evaluate(properties)) ? 'y' : 'n';
    } catch (Exception e) {
      return 'e';
    }
  }

  private static boolean hasTail(String text) throws Exception {
    var parser = new SelectorParser(new StringReader(text));
    parser.JmsSelector();
    return parser.getToken(1).kind != SelectorParserConstants.EOF;
  }
}
