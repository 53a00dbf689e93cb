import type { Address } from "../../base/ports.ts";
import type { Member } from "./member.ts";
import type { Membership } from "./membership.ts";
import { type Options, readOptions, readStorage } from "./read-options.ts";
import { defaultSecurity, type SecuritySettings } from "./read-security.ts";
import { Settings } from "./settings.ts";

/** Everything a server is told at its start. Paths are absolute. A listening address with host "" is every interface. */
export interface Config extends Options {
  readonly file: string | undefined;
  /** Why a change of members could not rewrite the file, if the host has found that it could not. */
  readonly whyReadOnly?: string;
  /** From `myid`. A standalone server makes session ids as server 1, like ZooKeeper's. */
  readonly serverId: number;
  /** The one `server.N` line of a standalone server, if it has one. */
  readonly soleMember?: Member;
  /** As the config lists it. Undefined for a standalone server. */
  readonly membership: Membership | undefined;
  /** A change that was accepted but not seen committed. */
  readonly proposedMembership: Membership | undefined;
  readonly dataDir: string;
  readonly dataLogDir: string;
  readonly clientAddress: Address | undefined;
  readonly secureClientAddress: Address | undefined;
  readonly standaloneEnabled: boolean;
  readonly security: SecuritySettings;
}

const NOTHING = new Settings("", "/");
const USUAL = { ...readStorage(NOTHING), ...readOptions(NOTHING, ""), security: defaultSecurity() };

/** A standalone server's config with nothing set. Session limits follow `tickMs`. */
export function defaultConfig(overrides: Partial<Config> = {}): Config {
  const { dataDir = "/data", tickMs = USUAL.tickMs, maxPacketBytes = USUAL.maxPacketBytes } = overrides;
  return Object.freeze({
    ...USUAL,
    file: undefined,
    serverId: 1,
    membership: undefined,
    proposedMembership: undefined,
    standaloneEnabled: true,
    dataDir,
    dataLogDir: dataDir,
    clientAddress: { host: "", port: 2181 },
    secureClientAddress: undefined,
    minSessionTimeoutMs: 2 * tickMs,
    maxSessionTimeoutMs: 20 * tickMs,
    javaMaxPacketBytes: maxPacketBytes,
    ...overrides,
  });
}
