import { hex } from "../../../src/base/zxid.ts";
import type { Membership } from "../../../src/core/config/membership.ts";
import { Inode } from "../inode.ts";
import type { Machine } from "../machine.ts";
import { check } from "../timeline.ts";
import type { World } from "../world.ts";
import type { Entry } from "./proposals.ts";

const LOG_HEADER_BYTES = 16;
/** A record is a checksum i64, a length i32, the txn and one end mark. */
const RECORD_PREFIX_BYTES = 12;
const TXN_ZXID = 12;

/** A txn in a log file, and where it begins. */
interface Place {
  readonly entry: Entry;
  readonly at: number;
}

/**
 * Whatever a server answers, shows or applies as committed must be on the disks of a quorum at that moment. This class
 * reads what a power cut would leave on the simulated disks, and asks no replica.
 *
 * A member whose data an operator or a fault has taken still counts for what it had until then. Its acknowledgement was
 * true and may be on its way, so no leader could know better. It does not count for what it has dropped by itself.
 */
export class DurabilityChecks {
  private readonly lastRecords = new WeakMap<Inode, Place>();
  private readonly heldWhenDown = new Map<Machine, Entry[]>();
  private readonly taken = new Map<Machine, Entry[]>();

  constructor(private readonly world: World) {}

  /** Without a membership the server is standalone. */
  require(who: string, entry: Entry, membership: Membership | undefined): void {
    if (entry.index === 0) return;
    const holders = this.world.machines.filter((machine) => this.counts(machine, entry)).map(({ id }) => id);
    check(membership?.isQuorum(holders) ?? holders.length > 0, "committed is durable", () => {
      return `${who} takes ${hex(entry.zxid)} for committed, and it is on the disks of [${holders}] only`;
    });
  }

  /** Only the first call counts: a fault may kill what is down already, after another has taken its data. */
  wentDown(machine: Machine): void {
    if (!this.heldWhenDown.has(machine)) this.heldWhenDown.set(machine, this.endsOnDisk(machine));
  }

  /** What has left the disk while no process ran was taken from it. */
  starts(machine: Machine): void {
    const ends = this.endsOnDisk(machine);
    const gone = this.heldWhenDown.get(machine)?.filter((entry) => !this.reach(ends, entry));
    this.heldWhenDown.delete(machine);
    this.excuse(machine, gone ?? []);
  }

  /** A fault gives the running server cause to set its data aside. */
  maySetAside(machine: Machine): void {
    this.excuse(machine, this.endsOnDisk(machine));
  }

  private excuse(machine: Machine, ends: readonly Entry[]): void {
    this.taken.set(machine, [...(this.taken.get(machine) ?? []), ...ends]);
  }

  private counts(machine: Machine, entry: Entry): boolean {
    const ends = this.heldWhenDown.get(machine) ?? this.endsOnDisk(machine);
    return this.reach(ends, entry) || this.reach(this.taken.get(machine) ?? [], entry);
  }

  /** Whether the entry is in a history that ends with one of these. */
  private reach(ends: readonly Entry[], entry: Entry): boolean {
    const { proposals } = this.world;
    return ends.some((end) => {
      let step = end;
      while (step.parent && step.index > entry.index && !proposals.isCommitted(step)) step = step.parent;
      return step === entry || (step.index > entry.index && proposals.isCommitted(entry));
    });
  }

  /** The txn of the newest snapshot, and the last one in the logs. */
  private endsOnDisk({ disk }: Machine): Entry[] {
    const { proposals, setup } = this.world;
    const snapshot = newest(disk.durableEntries("/data/version-2"), "snapshot.", (inode, digits) =>
      inode.isSynced ? proposals.find(BigInt(`0x${digits}`)) : undefined,
    );
    const logDir = `${setup.settings.dataLogDir ?? "/data"}/version-2`;
    const logged = newest(disk.durableEntries(logDir), "log.", (inode) => this.lastRecord(inode));
    return [snapshot, logged].filter((entry) => entry !== undefined);
  }

  /** It reads on from where it last stopped, unless the file has been cut since. */
  private lastRecord(inode: Inode): Entry | undefined {
    const bytes = inode.durableBytes;
    const isWhole = ({ entry, at }: Place): boolean => {
      const end = at + entry.bytes.length;
      return end < bytes.length && bytes[end] !== 0 && entry.bytes.compare(bytes, at, end) === 0;
    };
    let last = this.lastRecords.get(inode);
    if (last && !isWhole(last)) last = undefined;
    for (;;) {
      const at = (last ? last.at + last.entry.bytes.length + 1 : LOG_HEADER_BYTES) + RECORD_PREFIX_BYTES;
      const entry = at + TXN_ZXID + 8 <= bytes.length && this.world.proposals.find(bytes.readBigInt64BE(at + TXN_ZXID));
      if (!entry || entry.index === 0 || !isWhole({ entry, at })) return last?.entry;
      last = { entry, at };
      this.lastRecords.set(inode, last);
    }
  }
}

/** Of the files with this prefix, the one with the highest zxid in its name that `read` finds a txn in. */
function newest(
  files: ReadonlyMap<string, unknown>,
  prefix: string,
  read: (inode: Inode, digits: string) => Entry | undefined,
): Entry | undefined {
  let best: { readonly digits: string; readonly entry: Entry } | undefined;
  // Later files mostly come last, so few are read.
  for (const name of [...files.keys()].reverse()) {
    if (!name.startsWith(prefix)) continue;
    const dot = name.indexOf(".", prefix.length);
    const digits = name.slice(prefix.length, dot < 0 ? undefined : dot);
    if (best && (digits.length - best.digits.length || (digits > best.digits ? 1 : -1)) < 0) continue;
    const inode = files.get(name);
    const entry = inode instanceof Inode && read(inode, digits);
    if (entry) best = { digits, entry };
  }
  return best?.entry;
}
