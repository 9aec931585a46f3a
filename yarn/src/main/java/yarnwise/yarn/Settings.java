package yarnwise.yarn;

import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.Resource;

/** The plug-in's settings: the `yarnwise.` keys of yarn-site.xml, described in docs/yarn.md. */
final class Settings {
  final List<String> servers;
  final String cluster;
  final boolean isShadow;
  final long timeoutMs;
  final long retryMs;
  final long stallMs;
  final String tokenFile;
  final String caFile;
  final String certificateFile;
  final String keyFile;
  final boolean allowsInsecure;
  final Pattern spareHosts;
  final int spareNodes;
  final Resource spareCapacity;

  private final Configuration conf;

  Settings(Configuration conf) {
    this.conf = conf;
    servers = Arrays.asList(conf.getTrimmedStrings("yarnwise.servers", "http://127.0.0.1:9470"));
    cluster = conf.getTrimmed("yarnwise.cluster-name", "");
    isShadow = flag("yarnwise.shadow");
    timeoutMs = millis("yarnwise.timeout", 300);
    retryMs = millis("yarnwise.retry-interval", 2000);
    stallMs = millis("yarnwise.stall-timeout", 60_000);
    tokenFile = conf.getTrimmed("yarnwise.token-file", "");
    caFile = conf.getTrimmed("yarnwise.tls.ca", "");
    certificateFile = conf.getTrimmed("yarnwise.tls.certificate", "");
    keyFile = conf.getTrimmed("yarnwise.tls.key", "");
    allowsInsecure = flag("yarnwise.allow-insecure");
    spareHosts = Pattern.compile(conf.getTrimmed("yarnwise.spare.hosts", ""));
    spareNodes = conf.getInt("yarnwise.spare.nodes", 0);
    spareCapacity =
        Resource.newInstance(
            conf.getLong("yarnwise.spare.memory-mb", 0), conf.getInt("yarnwise.spare.vcores", 0));
    require(!servers.isEmpty(), "yarnwise.servers is empty");
    require(
        certificateFile.isEmpty() == keyFile.isEmpty(),
        "yarnwise.tls.certificate and yarnwise.tls.key go together");
    require(
        spareNodes == 0
            || spareNodes > 0
                && !spareHosts.pattern().isEmpty()
                && spareCapacity.getMemorySize() > 0
                && spareCapacity.getVirtualCores() > 0,
        "yarnwise.spare.nodes needs .hosts, .memory-mb and .vcores");
  }

  /** Spare nodes have no label, or each partition would ask for the same ones. */
  boolean hasSpareNodes(String label) {
    return spareNodes > 0 && label.isEmpty();
  }

  /** Reads a boolean strictly. Hadoop would take a mistyped `true` for the default, false. */
  private boolean flag(String key) {
    String value = conf.getTrimmed(key, "false");
    require(value.matches("(?i)true|false"), key + " is neither true nor false");
    return Boolean.parseBoolean(value);
  }

  private long millis(String key, long usual) {
    long value = conf.getTimeDuration(key, usual, TimeUnit.MILLISECONDS);
    require(value > 0, key + " must be above 0");
    return value;
  }

  private static void require(boolean holds, String fault) {
    if (!holds) {
      throw new IllegalArgumentException(fault);
    }
  }
}
