/** `npm run test:partitions`. Each way of writing addresses gets a new ensemble, which goes through every fault. */

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Command, Option } from "commander";
import { type Client, connect } from "../../src/client/index.ts";
import { wholeNumber } from "../sim/options.ts";
import { SimRandom } from "../sim/random.ts";
import { check } from "../sim/timeline.ts";
import { waitFor } from "../support/wait.ts";
import { BusyClient } from "./clients.ts";
import { ADDRESSINGS, type HostedMember, leaderOf, prepareMembers } from "./ensemble.ts";
import { FAULTS, type Fault } from "./faults.ts";
import { inNetwork, MAX_HOSTS, type Network } from "./network.ts";
import { List, Locking, Register, type Workload } from "./workloads.ts";

const RECOVERY_LIMIT_MS = 60_000;

const options = new Command("npm run test:partitions --")
  .description("Runs real servers in network namespaces under partitions and loss, and checks what clients see")
  .option("--members <count>", "how many voters", wholeNumber(3, MAX_HOSTS), 3)
  .option("--rounds <count>", "how often each ensemble goes through the faults", wholeNumber(1, 20), 1)
  .option("--seconds <count>", "how long each fault lasts", wholeNumber(1, 60), 6)
  .option("--seed <seed>", "picks the order of faults and the clients' operations", wholeNumber(0), 1)
  .addOption(new Option("--addresses <kinds...>", "only these kinds of address").choices(Object.keys(ADDRESSINGS)))
  .parse()
  .opts<{ members: number; rounds: number; seconds: number; seed: number; addresses?: string[] }>();

const random = new SimRandom(options.seed);

/** One ensemble and its clients. */
class Trial {
  private readonly list = new List(random.fork());
  private readonly workloads: Workload[] = [new Register(random.fork()), this.list, new Locking(random.fork())];
  private readonly clients: BusyClient[] = [];

  constructor(
    private readonly network: Network,
    private readonly members: readonly HostedMember[],
  ) {}

  async play(): Promise<void> {
    const { members, workloads, clients } = this;
    await Promise.all(members.map((member) => member.start()));
    await withClient(await leaderOf(members), (zk) => Promise.all(workloads.map(({ path }) => zk.create(path))));
    // A client that knows one member stays with it when it is cut off. The others move.
    const everyone = members.map((member) => member.connectString);
    for (const workload of workloads) {
      for (const servers of [...everyone.slice(0, 5), everyone.join(), everyone.join()]) {
        clients.push(new BusyClient(`c${clients.length + 1}`, workload, servers));
      }
    }
    await this.awaitProgress();
    for (let round = 0; round < options.rounds; round++) {
      for (const [name, fault] of random.shuffled(Object.entries(FAULTS))) await this.suffer(name, fault);
    }
    await this.stopClients();
    this.throwFailure();
    for (const workload of workloads) {
      const states = await Promise.all(members.map((member) => withClient(member, (zk) => workload.finish(zk))));
      check(new Set(states).size === 1, "equal replicas", () => `the members differ in ${workload.path}`);
    }
    for (const member of members) {
      check(
        !member.log().includes("Digest mismatch"),
        "equal replicas",
        () => `server ${member.id} reports a mismatch`,
      );
    }
    const counts = workloads.map((workload) => `${this.total("answered", workload)} on ${workload.path}`);
    console.log(`  Operations checked: ${counts.join(", ")}`);
  }

  async stopClients(): Promise<void> {
    await Promise.all(this.clients.map((client) => client.stop()));
  }

  private async suffer(name: string, fault: Fault): Promise<void> {
    const { network, members } = this;
    const leader = await leaderOf(members);
    const hosts = [leader, ...random.shuffled(members.filter((member) => member !== leader))].map(({ host }) => host);
    const before = { answered: this.total("answered"), inDoubt: this.total("inDoubt") };
    let dropped = 0;
    for (const endMs = performance.now() + options.seconds * 1000; performance.now() < endMs; ) {
      network.cut(fault.cuts({ members: hosts, clients: network.hub }));
      await sleep(fault.flaps ? random.between(100, 1500) : options.seconds * 1000 + 10);
      if (!fault.mayStall) await this.awaitWrite(name);
      dropped += network.heal();
      if (fault.flaps) await sleep(random.between(50, 500));
    }
    check(dropped > 0, "the test's course", () => `no packet was dropped while ${name}`);
    const answered = this.total("answered") - before.answered;
    await this.awaitProgress();
    const lead = (await leaderOf(members)) === leader ? "same leader" : "new leader";
    const inDoubt = this.total("inDoubt") - before.inDoubt;
    console.log(`  ${name}: ${dropped} packets dropped, ${answered} operations answered, ${inDoubt} in doubt, ${lead}`);
  }

  private async awaitWrite(fault: string): Promise<void> {
    const { acknowledged } = this.list;
    const before = acknowledged.length;
    await waitFor(() => acknowledged.length > before, `a write while ${fault}`, RECOVERY_LIMIT_MS);
  }

  /** Each client gets an operation through. Of those that wait in line for the lock, one is enough. */
  private async awaitProgress(): Promise<void> {
    const done = ({ workload, answered }: BusyClient): number =>
      workload instanceof Locking ? this.total("answered", workload) : answered;
    const before = this.clients.map(done);
    for (const endMs = performance.now() + RECOVERY_LIMIT_MS; ; await sleep(100)) {
      this.throwFailure();
      const stuck = this.clients.find((client, index) => done(client) === before[index]);
      if (!stuck) return;
      check(performance.now() < endMs, "progress", () => `${stuck.name} gets no answer on ${stuck.workload.path}`);
    }
  }

  private throwFailure(): void {
    for (const { failure } of this.clients) if (failure) throw failure;
  }

  private total(figure: "answered" | "inDoubt", workload?: Workload): number {
    const clients = this.clients.filter((client) => client.workload === (workload ?? client.workload));
    return clients.reduce((sum, client) => sum + client[figure], 0);
  }
}

async function withClient<T>(member: HostedMember, work: (zk: Client) => Promise<T>): Promise<T> {
  const zk = await connect(member.connectString);
  return work(zk).finally(() => zk.close());
}

await inNetwork(options.members, async (network) => {
  const kinds = options.addresses ?? Object.keys(ADDRESSINGS);
  let failed = 0;
  for (const kind of kinds) {
    console.log(`${options.members} members, ${kind}`);
    const directory = mkdtempSync(join(tmpdir(), "zabra-partitions-"));
    const members = prepareMembers(network, directory, ADDRESSINGS[kind]);
    const trial = new Trial(network, members);
    const hasPassed = await trial.play().then(
      () => true,
      (error) => void console.log(`  FAILED. The logs and data are in ${directory}\n`, error),
    );
    network.heal();
    await Promise.all(members.map((member) => member.kill()));
    if (!hasPassed) failed++;
    else rmSync(directory, { recursive: true });
    await trial.stopClients();
  }
  console.log(`${kinds.length - failed} passed, ${failed} failed`);
  process.exitCode = failed > 0 ? 1 : 0;
});
