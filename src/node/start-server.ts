import { realpathSync } from "node:fs";
import { messageOf, orFatal } from "../base/assert.ts";
import type { Address, Clock, Log, LogFields, PeerNetwork, Stream } from "../base/ports.ts";
import { monitorValues } from "../core/admin/metrics.ts";
import { answerClientsWord } from "../core/admin/words.ts";
import { PeerAuth } from "../core/auth/peer-auth.ts";
import type { Config } from "../core/config/config.ts";
import { listeningAddress } from "../core/config/hosts.ts";
import { type Member, plainClientOf } from "../core/config/member.ts";
import { Replica } from "../core/server/replica.ts";
import { scheduleBackups } from "./backups.ts";
import { controlCommands, serveOperator } from "./control-commands.ts";
import { serveControl } from "./control-socket.ts";
import { openCredentials } from "./credentials.ts";
import { DescriptorReserve } from "./descriptors.ts";
import { type DirectoryLock, lockDirectory } from "./directory-lock.ts";
import { openHttpPorts } from "./http/ports.ts";
import { Listener } from "./listener.ts";
import { nodeMachine } from "./machine.ts";
import { MemberWords } from "./member-words.ts";
import { NodeClock, nodeRandom } from "./ports/clock.ts";
import { fsyncDirectory, nodeDisk } from "./ports/disk.ts";
import { NameLookup } from "./ports/name-lookup.ts";
import { formatAddress, NodeNetwork, plainUpgrade } from "./ports/network.ts";
import { keepSessionJournal } from "./session-journal.ts";
import { usesTls } from "./uses-tls.ts";

export interface RunningServer {
  readonly replica: Replica;
  /** The figures of `mntr`, without those whose names clients choose. */
  state(): LogFields;
  stop(): Promise<void>;
}

/** Puts a replica on Node. ZooKeeper takes no lock, so every port is bound before the first write to the data. */
export async function startServer(config: Config, log: Log, droppedLogLines: () => number): Promise<RunningServer> {
  const credentials = openCredentials(config);
  // A host stays known until a restart, so that a member that was removed can be added again.
  const members = (): Member[] => [...(config.membership?.members.values() ?? []), ...(roster?.members ?? [])];
  const tls = usesTls(config) ? (await import("./tls/upgrades.ts")).createTlsUpgrades(config, log, members) : undefined;
  const locks = await lockDirectories(config, log);
  const clock = new NodeClock();
  const peerListeners: Listener[] = [];
  const { lookup } = new NameLookup(log);
  const network = new NodeNetwork(tls?.peerDial, lookup);
  const ports = {
    clock,
    random: nodeRandom,
    log,
    disk: nodeDisk,
    network: onceReachable(network, peerListeners, clock),
  };
  const systemUser = process.env.USER ?? String(process.getuid?.() ?? "");
  const replica = new Replica(config, ports, { credentials, systemUser, certificateEnds: tls?.expiry.ends });
  const { peer, roster, clients } = replica;
  const words =
    tls?.wordDial &&
    new MemberWords(new PeerAuth(config, credentials, ports, members), new NodeNetwork(tls.wordDial, lookup));
  const subject = { replica, machine: { ...nodeMachine, droppedLogLines, askMember: words?.ask.bind(words) } };
  const descriptors = new DescriptorReserve(subject);
  clients.onWord = (call) => answerClientsWord(subject, call);

  const secrets = tls && (await import("./secret-commands.ts")).secretCommands(config, credentials, tls);

  let isStarted = false;
  const listeners: Listener[] = [];
  const listener = (setting: string, upgrade = plainUpgrade, accept: (stream: Stream) => void, backlog?: number) => {
    const made = new Listener(
      setting,
      upgrade,
      (stream) => (isStarted ? accept(stream) : stream.destroy()),
      log,
      backlog,
    );
    listeners.push(made);
    return made;
  };
  const { clientAddress, secureClientAddress, clientListenBacklog } = config;
  const client = listener(
    "clientPort",
    descriptors.guard(tls?.client ?? plainUpgrade),
    (stream) => replica.clients.accept(stream, false),
    clientListenBacklog,
  );
  if (peer && roster) {
    const setting = `server.${config.serverId}`;
    const quorum = listener(setting, tls?.peerAccept, (stream) => peer.quorumPort.accept(stream));
    const election = listener(setting, tls?.peerAccept, (stream) => peer.election.accept(stream));
    peerListeners.push(quorum, election);
    await quorum.bindOwnName(peerAddress(config, roster.self, "quorumPort"));
    await election.bindOwnName(peerAddress(config, roster.self, "electionPort"));
    const membershipActivated = (): void => {
      quorum.move(peerAddress(config, roster.self, "quorumPort"));
      election.move(peerAddress(config, roster.self, "electionPort"));
      const plain = plainClientOf(roster.self, secureClientAddress);
      if (plain) client.move(listeningAddress(plain));
    };
    replica.hub.listen({ membershipActivated });
  }
  if (config.soleMember) {
    // An open port tells the empty members of a longer list that there is data here. Nothing else needs the port.
    await listener("server.N", plainUpgrade, (stream) => stream.destroy())
      .bind(peerAddress(config, config.soleMember, "electionPort"))
      .catch((error) => log.info("The election port stays closed", { cause: messageOf(error) }));
  }
  if (clientAddress) await client.bind(clientAddress);
  if (secureClientAddress) {
    const accept = (stream: Stream): void => replica.clients.accept(stream, true);
    const upgrade = descriptors.guard(tls?.secureClient ?? plainUpgrade);
    await listener("secureClientPort", upgrade, accept, clientListenBacklog).bind(secureClientAddress);
  }
  const httpPorts = await openHttpPorts(subject, descriptors.guardHttp, tls);

  replica.start();
  isStarted = true;
  keepSessionJournal(replica);
  const commands = controlCommands(replica, secrets);
  const owner = { user: systemUser, ip: "local" };
  for (const lock of locks) lock.onConnection = (socket) => serveControl(socket, owner, commands, log);
  if (tls) tls.onDashboard = (socket, _, name) => httpPorts.takeProxied(socket, name);
  if (tls) tls.onOperator = serveOperator(replica, commands);
  if (tls && words) tls.onMemberWord = (socket) => words.answer(subject, socket);
  const backups = scheduleBackups(replica);
  const addresses = [clientAddress, secureClientAddress].flatMap((address) => (address ? formatAddress(address) : []));
  log.info(peer ? "Listening" : "Serving standalone", { clients: addresses.join(","), dataDir: config.dataDir });
  clients.audit?.server("serverStart", "success");

  return {
    replica,
    state: () =>
      Object.fromEntries(
        Object.entries(monitorValues(subject)).flatMap(([name, value]) =>
          value === undefined || name.endsWith("_per_namespace") ? [] : [[name, value]],
        ),
      ),
    async stop() {
      clients.audit?.server("serverStop", "invoked");
      backups.cancel();
      for (const each of listeners) each.close();
      await new Promise<void>((resolve) => replica.stop(resolve));
      httpPorts.close();
      tls?.close();
    },
  };
}

/** A member dials nobody before its own ports are open. It might win an election, and nobody could follow it. */
function onceReachable(network: PeerNetwork, listeners: readonly Listener[], clock: Clock): PeerNetwork {
  return {
    probe: (address, timeoutMs, done) => network.probe(address, timeoutMs, done),
    dial: (address, timeoutMs, done) =>
      listeners.every((listener) => listener.isBound)
        ? network.dial(address, timeoutMs, done)
        : clock.after(0, () => done(new Error("this server's own name does not resolve yet"))),
  };
}

function peerAddress(config: Config, self: Member, port: "quorumPort" | "electionPort"): Address {
  return listeningAddress({ host: config.quorumListenOnAllIps ? "" : self.host, port: self[port] });
}

/** They are held until the process ends. */
async function lockDirectories({ dataDir, dataLogDir }: Config, log: Log): Promise<DirectoryLock[]> {
  const locks: DirectoryLock[] = [];
  for (const directory of new Set([made(dataDir), made(dataLogDir)])) {
    const lock = await lockDirectory(directory);
    process.once("exit", () => lock.release());
    locks.push(lock);
    if (lock.home !== directory) {
      log.warn("This file system cannot hold a Unix socket, so the lock keeps out only servers that share its place", {
        directory,
        lock: lock.home,
      });
    }
    const failure = `Cannot sync the directory ${directory}, so new files might not survive a power cut`;
    if (!orFatal(failure, () => fsyncDirectory(directory))) {
      log.warn("This file system cannot sync a directory, so it must make new file names durable by itself", {
        directory,
      });
    }
  }
  return locks;
}

function made(directory: string): string {
  return orFatal(`Cannot make the directory ${directory}`, () => {
    nodeDisk.makeDirectory(directory);
    return realpathSync(directory);
  });
}
