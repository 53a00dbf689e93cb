package org.apache.curator.test;

import java.io.File;
import java.io.FileWriter;
import java.lang.ProcessBuilder.Redirect;
import java.net.ServerSocket;
import java.util.stream.Collectors;
import org.apache.zookeeper.client.FourLetterWordMain;
import org.apache.zookeeper.server.quorum.QuorumPeerConfig;

/** Takes the place of the class in which Curator's tests embed ZooKeeper, and gives their settings to a Zabra process. */
public class ZooKeeperServerEmbeddedAdapter implements ZooKeeperMainFace {
  private static final String SERVER_PROPERTIES = "(zookeeper|znode|readonlymode)\\..*";

  private Process server;
  private int port;

  @Override
  public void start(QuorumPeerConfigBuilder builder) {
    try {
      var settings = builder.buildProperties();
      port = Integer.parseInt(settings.getProperty("clientPort"));
      try (var probe = new ServerSocket(port)) {
        port = probe.getLocalPort();
      }
      settings.put("clientPort", "" + port);
      settings.put("admin.enableServer", "false");
      settings.put("4lw.commands.whitelist", "*");
      // The tests set these two in ZooKeeper's static fields, and others as system properties.
      settings.putIfAbsent("reconfigEnabled", "" + QuorumPeerConfig.isReconfigEnabled());
      settings.putIfAbsent("standaloneEnabled", "" + QuorumPeerConfig.isStandaloneEnabled());
      String flags = System.getProperties().stringPropertyNames().stream()
          .filter(name -> name.matches(SERVER_PROPERTIES))
          .map(name -> "-D" + name + "=" + System.getProperty(name))
          .collect(Collectors.joining(" "));
      File config = File.createTempFile("zoo", ".cfg");
      try (var writer = new FileWriter(config)) {
        settings.store(writer, null);
      }

      var command = new ProcessBuilder(
          System.getenv("NODE"), System.getenv("ZABRA"), "server", "--stop-with-stdin", config.getPath());
      command.environment().put("SERVER_JVMFLAGS", flags);
      server = command.redirectErrorStream(true).redirectOutput(Redirect.appendTo(new File("servers.log"))).start();
      while (!answers()) {
        if (!server.isAlive()) throw new IllegalStateException("The server ended as it started");
        Thread.sleep(50);
      }
    } catch (Exception cause) {
      throw new FailedServerStartException(cause);
    }
  }

  private boolean answers() {
    try {
      return FourLetterWordMain.send4LetterWord("127.0.0.1", port, "ruok").startsWith("imok");
    } catch (Exception notYet) {
      return false;
    }
  }

  @Override
  public int getClientPort() {
    return port;
  }

  @Override
  public void kill() {
    if (server != null) server.destroyForcibly().onExit().join();
  }

  @Override
  public void close() {
    if (server == null) return;
    server.toHandle().destroy();
    server.onExit().join();
  }
}
