package yarnwise.lab;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A running `yarnwise serve`, and the binary that the variable YARNWISE names. */
public final class Yarnwise implements AutoCloseable {
  private final Path folder;
  private Process server;
  private String url = "http://127.0.0.1:0";

  public Yarnwise(Path folder, String toml) throws IOException {
    this.folder = folder;
    configure(toml);
    start();
  }

  public static ProcessBuilder command(Object... arguments) {
    List<String> words = new ArrayList<>();
    words.add(System.getenv("YARNWISE"));
    Arrays.stream(arguments).forEach(argument -> words.add(argument.toString()));
    return new ProcessBuilder(words).redirectError(ProcessBuilder.Redirect.INHERIT);
  }

  public static JsonNode json(Object... arguments) throws IOException {
    ProcessBuilder command = command(arguments);
    command.command().add("--format=json");
    JsonNode result = new ObjectMapper().readTree(command.start().getInputStream());
    if (result == null || result.isMissingNode()) {
      throw new IOException(command.command() + " failed");
    }
    return result;
  }

  public String url() {
    return url;
  }

  public JsonNode ask(Object... arguments) throws IOException {
    Object[] all = Arrays.copyOf(arguments, arguments.length + 1);
    all[arguments.length] = "--server=" + url;
    return json(all);
  }

  /** It takes effect at the next start or reload. */
  public void configure(String toml) throws IOException {
    Files.write(
        folder.resolve("server.toml"),
        ("state = 'state'\n" + toml).getBytes(StandardCharsets.UTF_8));
  }

  /** On the port that it had before. */
  public void start() throws IOException {
    server =
        command("serve", "--config", folder.resolve("server.toml"), "--listen", url.split("//")[1])
            .redirectError(ProcessBuilder.Redirect.appendTo(folder.resolve("server.log").toFile()))
            .start();
    String line =
        new BufferedReader(new InputStreamReader(server.getInputStream(), StandardCharsets.UTF_8))
            .readLine();
    if (line == null) {
      throw new IOException(
          "the server did not start: " + Files.readAllLines(folder.resolve("server.log")));
    }
    url = line.replace("listening on ", "");
  }

  /** As a crash would. */
  public void kill() {
    try {
      server.destroyForcibly().waitFor();
    } catch (InterruptedException stopping) {
      Thread.currentThread().interrupt();
    }
  }

  @Override
  public void close() {
    kill();
  }
}
