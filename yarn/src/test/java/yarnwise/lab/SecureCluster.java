package yarnwise.lab;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.ha.HAServiceProtocol.RequestSource;
import org.apache.hadoop.ha.HAServiceProtocol.StateChangeRequestInfo;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/**
 * Hadoop under Kerberos: a KDC, two NameNodes, two ResourceManagers and a JobHistory Server. Its
 * ports are fixed, since the tests' JVM has a network of its own.
 */
public final class SecureCluster implements AutoCloseable {
  public static final String USER = "etl@EXAMPLE.COM";
  public static final String STANDBY_MANAGER = "http://localhost:18088";
  public static final String HISTORY_SERVER = "http://localhost:19888";
  private static final String SERVICE = "hadoop/localhost@EXAMPLE.COM";
  private static final String WEB = "HTTP/localhost@EXAMPLE.COM";

  private final Path folder;
  private final Deque<Runnable> stops = new ArrayDeque<>();
  private final MiniKdc kdc;
  private final Configuration conf = new YarnConfiguration();
  private final MiniDFSCluster hdfs;
  private int active;

  public SecureCluster(Path folder) throws Exception {
    this.folder = folder;
    Properties settings = MiniKdc.createConf();
    settings.setProperty(MiniKdc.MIN_TICKET_LIFETIME, "1");
    kdc = new MiniKdc(settings, Files.createDirectory(folder.resolve("kdc")).toFile());
    kdc.start();
    stops.push(kdc::stop);
    File keytab = folder.resolve("hadoop.keytab").toFile();
    kdc.createPrincipal(keytab, "hadoop/localhost", "HTTP/localhost");
    kdc.createPrincipal(usersKeytab().toFile(), "etl");
    secure(keytab.getPath());
    UserGroupInformation.setConfiguration(conf);
    UserGroupInformation.loginUserFromKeytab(SERVICE, keytab.getPath());
    hdfs =
        new MiniDFSCluster.Builder(new Configuration(conf), folder.resolve("hdfs").toFile())
            .nnTopology(MiniDFSNNTopology.simpleHATopology())
            .build();
    stops.push(hdfs::shutdown);
    active = 1;
    hdfs.transitionToActive(active);
    writeClientsFiles();
  }

  private void secure(String keytab) {
    conf.set("hadoop.security.authentication", "kerberos");
    conf.set("hadoop.rpc.protection", "privacy");
    conf.set("dfs.data.transfer.protection", "privacy");
    conf.setBoolean("dfs.block.access.token.enable", true);
    conf.setBoolean("ignore.secure.ports.for.testing", true);
    conf.setBoolean("dfs.ha.standby.checkpoints", false);
    conf.setInt("dfs.heartbeat.interval", 1);
    // For WebHDFS, a DataNode is itself a client of the name service.
    conf.set(
        "dfs.client.failover.proxy.provider.minidfs-ns",
        "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider");
    for (String server : new String[] {"dfs.namenode", "dfs.datanode"}) {
      conf.set(server + ".kerberos.principal", SERVICE);
      conf.set(server + ".keytab.file", keytab);
    }
    for (String server : new String[] {"yarn.resourcemanager", "mapreduce.jobhistory"}) {
      conf.set(server + ".principal", SERVICE);
      conf.set(server + ".keytab", keytab);
    }
    for (String web : new String[] {"hadoop.http.authentication", "dfs.web.authentication"}) {
      conf.set(web + ".kerberos.principal", WEB);
      conf.set(web + ".kerberos.keytab", keytab);
    }
    conf.set("hadoop.http.authentication.type", "kerberos");
    conf.set(
        "hadoop.http.filter.initializers",
        "org.apache.hadoop.security.AuthenticationFilterInitializer");
  }

  /** Writes what a client of this cluster has in HADOOP_CONF_DIR. */
  private void writeClientsFiles() throws IOException {
    Configuration core = new Configuration(false);
    core.set("fs.defaultFS", "hdfs://${dfs.nameservices}");
    core.set("hadoop.security.authentication", "kerberos");
    core.set("hadoop.rpc.protection", "privacy");
    Configuration site = new Configuration(false);
    site.set("dfs.nameservices", "prod");
    site.set("dfs.ha.namenodes.prod", "a, b");
    site.set("dfs.namenode.rpc-address.prod.a", nameNode(0));
    site.set("dfs.namenode.rpc-address.prod.b", nameNode(1));
    site.set("dfs.namenode.kerberos.principal", "hadoop/_HOST@EXAMPLE.COM");
    site.set("dfs.data.transfer.protection", "privacy");
    Path clients = Files.createDirectory(folder.resolve("conf"));
    try (OutputStream first = Files.newOutputStream(clients.resolve("core-site.xml"));
        OutputStream second = Files.newOutputStream(clients.resolve("hdfs-site.xml"))) {
      core.writeXml(first);
      site.writeXml(second);
    }
  }

  public String nameNode(int index) {
    return "localhost:" + hdfs.getNameNodePort(index);
  }

  public String webHdfs() {
    return String.format(
        "webhdfs://localhost:%d,localhost:%d",
        hdfs.getNameNode(0).getHttpAddress().getPort(),
        hdfs.getNameNode(1).getHttpAddress().getPort());
  }

  public FileSystem files() throws IOException {
    return hdfs.getFileSystem(active);
  }

  /** Stops the active NameNode, which ends its clients' connections, and promotes the other. */
  public void failOver() throws IOException, InterruptedException {
    hdfs.shutdownNameNode(active);
    active = 1 - active;
    hdfs.transitionToActive(active);
    while (hdfs.getNameNode(active).isInSafeMode()) {
      Thread.sleep(100);
    }
  }

  /** Brings back the NameNode that a failover stopped. */
  public void restartStandby() throws IOException {
    hdfs.restartNameNode(1 - active, false);
  }

  /** Starts a standby and an active ResourceManager, and returns the active one. */
  public ResourceManager startManagers() throws IOException {
    Configuration both = new Configuration(conf);
    both.setBoolean(YarnConfiguration.RM_HA_ENABLED, true);
    both.setBoolean(YarnConfiguration.AUTO_FAILOVER_ENABLED, false);
    both.set(YarnConfiguration.RM_HA_IDS, "1,2");
    String[] endpoints = {"", ".scheduler", ".admin", ".resource-tracker", ".webapp"};
    for (int id = 1; id <= 2; id++) {
      for (int at = 0; at < endpoints.length; at++) {
        String key = "yarn.resourcemanager" + endpoints[at] + ".address." + id;
        both.set(key, "localhost:" + id + (8084 + at));
      }
    }
    ResourceManager manager = null;
    for (int id = 1; id <= 2; id++) {
      Configuration own = new YarnConfiguration(both);
      own.setInt(YarnConfiguration.RM_HA_ID, id);
      manager = new ResourceManager();
      manager.init(own);
      manager.start();
      stops.push(manager::stop);
    }
    manager
        .getRMContext()
        .getRMAdminService()
        .transitionToActive(new StateChangeRequestInfo(RequestSource.REQUEST_BY_USER));
    return manager;
  }

  /** Starts a JobHistory Server, which takes finished jobs from this local folder. */
  public void startHistoryServer(Path intermediate) {
    Configuration own = new Configuration(conf);
    own.set("mapreduce.jobhistory.intermediate-done-dir", intermediate.toUri().toString());
    own.set("mapreduce.jobhistory.done-dir", folder.resolve("done").toUri().toString());
    own.set("mapreduce.jobhistory.address", "localhost:10020");
    own.set("mapreduce.jobhistory.admin.address", "localhost:10033");
    own.set("mapreduce.jobhistory.webapp.address", HISTORY_SERVER.split("//")[1]);
    JobHistoryServer server = new JobHistoryServer();
    server.init(own);
    server.start();
    stops.push(server::stop);
  }

  public Path usersKeytab() {
    return folder.resolve("etl.keytab");
  }

  /** Gives a command the environment of a user of this cluster, whose tickets are in `cache`. */
  public ProcessBuilder asUser(ProcessBuilder command, Path cache) {
    command.environment().put("KRB5_CONFIG", kdc.getKrb5conf().getPath());
    command.environment().put("KRB5CCNAME", "FILE:" + cache);
    command.environment().put("HADOOP_CONF_DIR", folder.resolve("conf").toString());
    command.environment().put("USER", "another-name");
    return command;
  }

  public void kinit(Path cache, String lifetime) throws IOException, InterruptedException {
    ProcessBuilder kinit =
        new ProcessBuilder("kinit", "-l", lifetime, "-kt", usersKeytab().toString(), USER);
    if (asUser(kinit, cache).redirectError(ProcessBuilder.Redirect.INHERIT).start().waitFor()
        != 0) {
      throw new IOException("kinit failed");
    }
  }

  @Override
  public void close() {
    stops.forEach(Runnable::run);
  }
}
