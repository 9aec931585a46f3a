package yarnwise.lab;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/** Takes what describes the recording machine out of a log's JSON. */
final class Redaction {
  private static final String HOST = "(?:localhost|127\\.0\\.0\\.1|0\\.0\\.0\\.0)";
  private static final Pattern PATH_OR_HOST = Pattern.compile("/|\\$\\{|" + HOST);

  private Redaction() {}

  /** Drops URLs and command lines, and renames every host to `node` and every port to 0. */
  static String text(String text) {
    return text.replaceAll("(?s)Dump of the process-tree.*", "")
        .replaceAll("\\b(?:[a-z]+://|file:/)[^\\s\"]*", "")
        .replaceAll(HOST + ":\\d+", "node:0")
        .replaceAll(HOST, "node");
  }

  /** Redacts every string in the tree, and removes the fields with unwanted names at any depth. */
  static JsonNode tree(JsonNode node, Predicate<String> isUnwanted) {
    if (node.isTextual()) {
      return TextNode.valueOf(text(node.textValue()));
    }
    if (node.isArray()) {
      for (int index = 0; index < node.size(); index++) {
        ((ArrayNode) node).set(index, tree(node.get(index), isUnwanted));
      }
    }
    for (String name : names(node)) {
      if (isUnwanted.test(name)) {
        ((ObjectNode) node).remove(name);
      } else {
        ((ObjectNode) node).set(name, tree(node.get(name), isUnwanted));
      }
    }
    return node;
  }

  /** Keeps the settings whose names match the pattern and whose values hold no path or host. */
  static void keepSettings(JsonNode settings, String pattern) {
    for (String name : names(settings)) {
      if (!name.matches(pattern) || PATH_OR_HOST.matcher(settings.get(name).asText()).find()) {
        ((ObjectNode) settings).remove(name);
      }
    }
  }

  private static List<String> names(JsonNode node) {
    List<String> names = new ArrayList<>();
    node.fieldNames().forEachRemaining(names::add);
    return names;
  }
}
