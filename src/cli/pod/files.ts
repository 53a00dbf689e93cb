/** A pod's files. Only the data outlives the pod, and the rest is made anew from the release and its Secrets. */

import { X509Certificate } from "node:crypto";
import { existsSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { FatalError, orFatal } from "../../base/assert.ts";
import { readTextFile, replaceTextFile } from "../../core/config/files.ts";
import { KEPT_MEMBERS_FILE } from "../../core/config/kept-members.ts";
import { Membership } from "../../core/config/membership.ts";
import { Authority } from "../../node/issuing/authority.ts";
import { DAY_MS } from "../../node/issuing/certificates.ts";
import { type Place, serverLineOf, settingsOf } from "../../node/issuing/member-folder.ts";
import { propertyLines, writeProfile } from "../../node/issuing/profile-file.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { names } from "../../node/tls/host-names.ts";
import { subjectOf } from "../../node/tls/subject.ts";
import { placeOf, type Release, serviceNames } from "./release.ts";

export const CONFIG_FILE = "/conf/zoo.cfg";
export const PROFILE = "/conf/admin.cfg";
export const KEY_STORE = "/conf/member.pem";
const TRUST_STORE = "/conf/trusted.pem";
const AUTHORITY = "/secret/authority.pem";
const JAAS_FILE = "/secret/jaas.conf";
/** It is mounted if the release has a certificate from elsewhere. */
const GIVEN_CERTIFICATE = "/tls/tls.crt";
/** Bitnami's chart also keeps the data in a folder `data` of the volume. */
const DATA_DIR = "/volume/data";
const HISTORY = join(DATA_DIR, "version-2");
/** It marks a volume that a pod of this chart has used. */
const TAKEN = join(DATA_DIR, "zabra-pod");
const RENEWAL_MS = 30 * DAY_MS;

/** The pod's one certificate. It is a member's, and also the operator's, since members change the membership. */
export class PodCertificate {
  subject = "";
  private source: string | undefined;

  constructor(
    private readonly release: Release,
    private readonly id: number,
  ) {
    this.renew();
  }

  /** Writes the stores and the profile if they are out of date. The server takes up changed stores by itself. */
  renew(): void {
    const { release } = this;
    const given = existsSync(GIVEN_CERTIFICATE) ? readGiven() : undefined;
    const source = JSON.stringify(given ?? [readTextFile(nodeDisk, AUTHORITY), Math.floor(Date.now() / RENEWAL_MS)]);
    if (source === this.source) return;
    const { host, ports } = placeOf(release, this.id);
    const service = serviceNames(release).at(-1) as string;
    const { pem, trusted } = given ?? this.issue(host);
    const certificate = new X509Certificate(pem);
    const subject = certificate.subject && subjectOf(certificate);
    const missing = [host, service].find((name) => !names(certificate, name));
    if (missing) throw new FatalError(`${GIVEN_CERTIFICATE}: it does not name ${missing}`);
    if (!subject || subject !== (this.subject || subject))
      throw new FatalError(`${GIVEN_CERTIFICATE}: it needs a common name, and a subject that stays the same`);
    replaceTextFile(nodeDisk, TRUST_STORE, trusted);
    replaceTextFile(nodeDisk, KEY_STORE, pem);
    const authority = given ? undefined : AUTHORITY;
    writeProfile(PROFILE, { servers: `${service}:${ports.client}`, pem: pem + trusted, authority });
    Object.assign(this, { subject, source });
  }

  private issue(host: string): { pem: string; trusted: string } {
    const authority = Authority.read(AUTHORITY);
    const hosts = [host, ...serviceNames(this.release), "localhost", "127.0.0.1"];
    return { pem: authority.issue({ CN: "admin", OU: "members" }, hosts).pem, trusted: authority.trustPem };
  }
}

/** The kubelet swaps a Secret's folder whole, so the three files are read from the one that the link leads to. */
function readGiven(): { pem: string; trusted: string } {
  const folder = dirname(realpathSync(GIVEN_CERTIFICATE));
  const read = (name: string): string => `${readTextFile(nodeDisk, join(folder, name))}\n`;
  return { pem: read("tls.key") + read("tls.crt"), trusted: read("ca.crt") };
}

export interface Start {
  readonly places: readonly Place[];
  /** The ensemble has a history and this member has none, so it must not vote before it has synced. */
  readonly mustSync?: boolean;
}

export function writeConfig(release: Release, id: number, operator: string, { places, mustSync }: Start): void {
  const place = placeOf(release, id);
  // With grants, a plain client still gets nothing without a password, or a grant to anyone.
  const plain = release.plainClients && {
    secureClientPort: undefined,
    clientPort: place.ports.client,
    "client.portUnification": true,
    "enforce.auth.enabled": undefined,
    "enforce.auth.schemes": undefined,
  };
  const own = { dataDir: DATA_DIR, "java.security.auth.login.config": JAAS_FILE, "db.autocreate": !mustSync };
  const settings = Object.assign({}, ...settingsOf(place, operator), own, plain, release.settings);
  // An earlier container of this pod may have left members there. Those that count are kept with the data.
  rmSync(`${CONFIG_FILE}.dynamic.next`, { force: true });
  replaceTextFile(nodeDisk, CONFIG_FILE, `${propertyLines(settings)}${places.map(serverLineOf).join("\n")}\n`);
  takeVolume(id);
}

/** ZooKeeper may have kept its logs on another volume, and a start without them would lose writes. */
function takeVolume(id: number): void {
  const idFile = join(DATA_DIR, "myid");
  nodeDisk.makeDirectory(DATA_DIR);
  if (!existsSync(idFile)) replaceTextFile(nodeDisk, idFile, `${id}\n`);
  const held = Number(readTextFile(nodeDisk, idFile));
  if (held !== id) throw new FatalError(`This pod is server ${id}, but its volume is that of server ${held}`);
  if (existsSync(TAKEN)) return;
  if (holds(/^snapshot\./) && !holds(/^log\./))
    throw new FatalError(`${HISTORY} has snapshots, but no logs. Copy them there from ZooKeeper's dataLogDir`);
  replaceTextFile(nodeDisk, TAKEN, "");
}

/** Without members, the data is from a restore or from ZooKeeper. Even an empty server has `snapshot.0`. */
export function dataOnVolume(): { members: Membership | undefined } | undefined {
  const file = join(HISTORY, KEPT_MEMBERS_FILE);
  if (!existsSync(file)) return holds(/^(log|snapshot)\.[^0]/) ? { members: undefined } : undefined;
  const read = () => Membership.parse(JSON.parse(readTextFile(nodeDisk, file)).committed);
  return { members: orFatal(`${file} is damaged, so repair this member`, read) };
}

function holds(name: RegExp): boolean {
  return existsSync(HISTORY) && readdirSync(HISTORY).some((file) => name.test(file));
}
