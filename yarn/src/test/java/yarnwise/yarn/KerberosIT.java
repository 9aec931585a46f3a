package yarnwise.yarn;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.zip.GZIPInputStream;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.yarn.api.protocolrecords.GetNewApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.KillApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.ClientRMService;
import org.apache.hadoop.yarn.util.Records;
import org.junit.AfterClass;
import org.junit.Before;
import org.junit.BeforeClass;
import org.junit.ClassRule;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.junit.rules.Timeout;
import yarnwise.lab.SecureCluster;
import yarnwise.lab.Yarnwise;

/** Logs from a cluster that demands Kerberos, with tickets from MIT's own kinit. */
public class KerberosIT {
  private static final String HEADER = "job_id,submit_time,task_seconds\n";

  @ClassRule public static final TemporaryFolder SHARED = new TemporaryFolder();
  private static SecureCluster cluster;

  @Rule public final TemporaryFolder folder = new TemporaryFolder();
  @Rule public final Timeout timeout = Timeout.seconds(90);
  private Path tickets;

  @BeforeClass
  public static void start() throws Exception {
    cluster = new SecureCluster(SHARED.getRoot().toPath());
    writeJobs("/logs/a b+c%20/jobs.csv", "nightly", 1);
  }

  @AfterClass
  public static void stop() {
    cluster.close();
  }

  @Before
  public void withoutATicket() {
    tickets = folder.getRoot().toPath().resolve("tickets");
  }

  /** Blocks are of 1 MiB, so that a long table spans several. */
  private static void writeJobs(String path, String name, int count) throws IOException {
    org.apache.hadoop.fs.Path file = new org.apache.hadoop.fs.Path(path);
    try (OutputStream out = cluster.files().create(file, true, 4096, (short) 1, 1 << 20)) {
      out.write(HEADER.getBytes(UTF_8));
      for (int job = 0; job < count; job++) {
        out.write((name + job + ",2024-03-01T00:00:00Z,60\n").getBytes(UTF_8));
      }
    }
  }

  /** Returns all that the command prints. */
  private String run(int status, ProcessBuilder command) throws Exception {
    Path said = folder.newFile().toPath();
    int actual = command.redirectErrorStream(true).redirectOutput(said.toFile()).start().waitFor();
    assertEquals(read(said), status, actual);
    return read(said);
  }

  private String run(int status, Object... arguments) throws Exception {
    return run(status, cluster.asUser(Yarnwise.command(arguments), tickets));
  }

  private String withKeytab(String url) throws Exception {
    return run(
        0, "jobs", url, "--keytab", cluster.usersKeytab(), "--principal", SecureCluster.USER);
  }

  private static String read(Path file) throws IOException {
    return new String(Files.readAllBytes(file), UTF_8);
  }

  private static void assertSays(String words, String said) {
    assertTrue(said, said.contains(words));
  }

  private void assertNeedsAKeytabOrATicket(String url, String job) throws Exception {
    assertSays("you have no ticket; run kinit", run(1, "jobs", url));
    assertSays(job, withKeytab(url));
    assertTrue("a keytab's tickets stay in memory", Files.notExists(tickets));
    cluster.kinit(tickets, "1h");
    assertSays(job, run(0, "jobs", url));
  }

  @Test
  public void hdfsIsFoundThroughTheSitesFiles() throws Exception {
    assertNeedsAKeytabOrATicket("hdfs:///logs", "nightly0");
    assertSays("nightly0", run(0, "jobs", "hdfs://prod/logs/a b+c%20/jobs.csv"));
    String listed = "hdfs://" + cluster.nameNode(0) + "," + cluster.nameNode(1) + "/logs";
    assertSays("nightly0", run(0, "jobs", listed));
    ProcessBuilder unconfigured = cluster.asUser(Yarnwise.command("jobs", listed), tickets);
    unconfigured.environment().put("HADOOP_CONF_DIR", folder.newFolder().getPath());
    assertSays("demands Kerberos, which the configuration here", run(1, unconfigured));
  }

  @Test
  public void aFileOfManyBlocksIsIngestedWholeAndOnce() throws Exception {
    writeJobs("/long/jobs.csv", "job", 80_000);
    cluster.kinit(tickets, "1h");
    Path dataset = folder.getRoot().toPath().resolve("dataset");
    run(0, "ingest", "hdfs:///long", "--out", dataset, "--strict");
    assertEquals(80_001, run(0, "jobs", dataset, "--format=csv").split("\n").length);
    assertSays("has not changed", run(0, "ingest", "hdfs:///long", "--out", dataset));
  }

  @Test
  public void refusalsNameTheirCause() throws Exception {
    writeJobs("/private/jobs.csv", "secret", 1);
    cluster
        .files()
        .setPermission(new org.apache.hadoop.fs.Path("/private"), new FsPermission("700"));
    cluster.kinit(tickets, "1h");
    assertSays("Permission denied: user=etl", run(1, "jobs", "hdfs:///private"));
    assertSays("no such file", run(1, "jobs", "hdfs:///missing"));
    assertSays(
        "Kerberos gave nobody no ticket",
        run(1, "jobs", "hdfs:///logs", "--keytab", cluster.usersKeytab(), "--principal", "nobody"));
  }

  @Test
  public void webHdfsTakesSpnego() throws Exception {
    assertNeedsAKeytabOrATicket(cluster.webHdfs() + "/logs", "nightly0");
  }

  @Test
  public void aStandbyResourceManagerLeadsToTheActiveOneUnderSpnego() throws Exception {
    ClientRMService manager = cluster.startManagers().getClientRMService();
    ApplicationId id =
        manager.getNewApplication(GetNewApplicationRequest.newInstance()).getApplicationId();
    ApplicationSubmissionContext job = Records.newRecord(ApplicationSubmissionContext.class);
    job.setApplicationId(id);
    job.setResource(Resource.newInstance(1024, 1));
    job.setAMContainerSpec(
        ContainerLaunchContext.newInstance(null, null, Collections.emptyList(), null, null, null));
    manager.submitApplication(SubmitApplicationRequest.newInstance(job));
    while (!manager
        .forceKillApplication(KillApplicationRequest.newInstance(id))
        .getIsKillCompleted()) {
      Thread.sleep(100);
    }
    assertNeedsAKeytabOrATicket(SecureCluster.STANDBY_MANAGER, id.toString());
  }

  @Test
  public void theHistoryServerTakesSpnego() throws Exception {
    String job = "job_1798279097826_0001";
    Path intermediate = SHARED.newFolder().toPath();
    Path own = Files.createDirectory(intermediate.resolve("etl"));
    long now = System.currentTimeMillis();
    String name = String.format("%s-%d-etl-sample-%2$d-1-1-SUCCEEDED-default-%2$d", job, now);
    unpackSample(job + ".jhist", own.resolve(name + ".jhist"));
    unpackSample(job + "_conf.xml", own.resolve(job + "_conf.xml"));
    cluster.startHistoryServer(intermediate);
    assertNeedsAKeytabOrATicket(SecureCluster.HISTORY_SERVER, job);
  }

  private static void unpackSample(String name, Path target) throws IOException {
    Path packed = Paths.get("../datasets/sample", name + ".gz");
    try (InputStream in = new GZIPInputStream(Files.newInputStream(packed))) {
      Files.copy(in, target);
    }
  }

  @Test
  public void followingOutlivesAFailoverAndResumesOnceAnExpiredTicketIsRenewed() throws Exception {
    writeJobs("/followed/1.csv", "first", 1);
    writeJobs("/followed-by-web/1.csv", "web", 1);
    Path said = folder.newFile().toPath();
    try (Yarnwise server = new Yarnwise(folder.newFolder().toPath(), "")) {
      cluster.kinit(tickets, "10s");
      String web = cluster.webHdfs() + "/followed-by-web";
      ProcessBuilder observe =
          Yarnwise.command(
              "observe", "hdfs:///followed", web, "--follow", "--interval=0.2", "--server");
      observe.command().add(server.url());
      Process following = cluster.asUser(observe, tickets).redirectError(said.toFile()).start();
      try {
        awaitLearned(server, 2);
        awaitWords(said, "followed-by-web: your Kerberos ticket has expired; run kinit");
        // A NameNode checks a ticket only when a connection opens, and the standby has one already.
        cluster.failOver();
        writeJobs("/followed/after-failover.csv", "between", 1);
        awaitLearned(server, 3);
        // Had it come back sooner, the follower might have tried it first, with the expired ticket.
        cluster.restartStandby();
        cluster.failOver();
        cluster.restartStandby();
        awaitWords(said, "hdfs://prod/followed: your Kerberos ticket has expired; run kinit");
        writeJobs("/followed/2.csv", "second", 1);
        writeJobs("/followed-by-web/2.csv", "later", 1);
        cluster.kinit(tickets, "1h");
        awaitLearned(server, 5);
        assertEquals(read(said), 3, read(said).split("has expired").length);
      } finally {
        following.destroyForcibly().waitFor();
        System.out.println(read(said));
      }
    }
  }

  /** The test's own timeout ends this wait and the next. */
  private static void awaitLearned(Yarnwise server, int jobs) throws Exception {
    while (server.ask("status").findValue("jobs_learned").asInt() < jobs) {
      Thread.sleep(200);
    }
  }

  private static void awaitWords(Path said, String words) throws Exception {
    while (!read(said).contains(words)) {
      Thread.sleep(200);
    }
  }
}
