/** Reads the TLS stores as a start would, and judges this server's certificate as its peers will. */

import type { X509Certificate } from "node:crypto";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { FatalError, messageOf } from "../../base/assert.ts";
import type { Config } from "../../core/config/config.ts";
import type { TlsSettings } from "../../core/config/security-settings.ts";
import { isExpired } from "../../node/ports/stores.ts";
import { type StorePrefix, TlsContext } from "../../node/tls/context.ts";
import { acceptSecure, dialSecure, HungUp, Untrusted } from "../../node/tls/handshake.ts";
import { namesHost } from "../../node/tls/host-names.ts";
import { subjectOf } from "../../node/tls/subject.ts";
import { usesClientTls, usesQuorumTls } from "../../node/uses-tls.ts";
import { logAsNotes } from "../data/notes.ts";
import { type Findings, reportRefusal } from "./findings.ts";

const TRUST_STORE = "ssl.quorum.trustStore.location";

export async function checkTls(config: Config, findings: Findings): Promise<void> {
  const { clientTls, quorumTls, adminTls, metricsTls, sslQuorum } = config.security;
  const open = (settings: TlsSettings, prefix: StorePrefix): TlsContext | undefined =>
    reportRefusal(findings, () => {
      const log = logAsNotes((text) => findings.note("Warning", text));
      const context = new TlsContext({ ...settings, reload: false }, prefix, log);
      const { trusted } = context.stores;
      if (settings.clientAuth === "need" && trusted.length > 0 && trusted.every(isExpired)) {
        const cause = "every certificate in it has expired, so nobody is let in. Java ignores an authority's dates";
        throw new FatalError(`${prefix}.trustStore.location: ${cause}, and OpenSSL does not: put in a renewed one`);
      }
      return context;
    });
  if (usesClientTls(config)) open(clientTls, "ssl");
  if (adminTls) open(adminTls, "ssl.quorum");
  if (metricsTls) open(metricsTls.tls, "metricsProvider.ssl");
  const peers = usesQuorumTls(config) && open(quorumTls, "ssl.quorum");
  if (!peers) return;

  const own = `This server's certificate ${subjectOf(peers.stores.certificate)}`;
  for (const fault of [await trustFault(config, peers, findings), await nameFault(config, peers, findings)]) {
    if (fault === undefined) continue;
    // With port unification alone, the links between servers are still plain.
    if (sslQuorum) findings.obstacle("Refused", `${own} ${fault}`);
    else findings.note("Warning", `${own} ${fault}`);
  }
}

/** The peers' trust stores are taken to be like ours. */
async function trustFault(config: Config, context: TlsContext, findings: Findings): Promise<string | undefined> {
  const [asListener, asDialler] = await shakeOwnHand(context);
  const error = asListener ?? asDialler;
  if (error === undefined) return undefined;
  if (!(error instanceof Untrusted)) return `fails the TLS handshake: ${messageOf(error)}`;
  const refused = `would be refused by its peers: ${error.fault.message}`;
  switch (error.fault.code) {
    case "CERT_HAS_EXPIRED":
      if (isExpired(context.stores.certificate)) return `${refused}. Renew it in ssl.quorum.keyStore.location`;
      return `${refused}. It is an authority's that has: put a renewed one in ${TRUST_STORE}, or in the key's chain`;
    case "INVALID_PURPOSE":
      return `${refused}. Issue it for both serverAuth and clientAuth${asListener ? "" : ", or set ssl.quorum.clientAuth=none"}`;
    case "DEPTH_ZERO_SELF_SIGNED_CERT":
      // Members that sign their own certificates may each trust only the others'.
      if (context.stores.trusted.length >= Math.max(2, (config.membership?.members.size ?? 0) - 1)) {
        findings.note("Warning", `This server's certificate signs itself, so each peer's ${TRUST_STORE} must hold it`);
        return undefined;
      }
      return `${refused}. Add it to ${TRUST_STORE}`;
    default:
      return `${refused}. Its authority must be valid, and in ${TRUST_STORE}`;
  }
}

/** What a peer finds wrong with our certificate when we listen, and when we dial. Names are judged apart. */
async function shakeOwnHand({ current, settings }: TlsContext): Promise<unknown[]> {
  const context = { current, settings: { ...settings, verifyServerHostname: false, verifyClientHostname: false } };
  const server = createServer({ allowHalfOpen: true });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const dialling = connect((server.address() as AddressInfo).port, "127.0.0.1");
  const [[accepted]] = await Promise.all([once(server, "connection"), once(dialling, "connect")]);
  server.close();
  const ends = [dialSecure(dialling, { ip: "", dialled: undefined }, context), acceptSecure(accepted, "", context)];
  const errors = (await Promise.allSettled(ends)).map((end) => (end.status === "rejected" ? end.reason : undefined));
  for (const socket of [dialling, accepted]) socket.destroy();
  // When one side gives up, the other learns only that.
  return errors.map((error, side) => (error instanceof HungUp && errors[1 - side] ? undefined : error));
}

async function nameFault(config: Config, context: TlsContext, findings: Findings): Promise<string | undefined> {
  const { stores, settings } = context;
  const host = config.membership?.members.get(config.serverId)?.host;
  if (host === undefined || !settings.verifyServerHostname) return undefined;
  const help = "Issue one that does, or set ssl.quorum.hostnameVerification=false";
  if (host === "0.0.0.0" || host === "::") {
    if (!namesAnyHost(stores.certificate)) return `names no host, so Zabra's members would refuse it. ${help}`;
    findings.note("Warning", `server.${config.serverId} names no host, so the certificate's names were not judged`);
    return undefined;
  }
  const ip = (await lookup(host, { verbatim: false }).catch(() => undefined))?.address;
  if (!(await namesHost(stores.certificate, { ip: ip ?? host, dialled: host }, settings.allowReverseDnsLookup))) {
    return `does not name its host ${host}, so Zabra's members would refuse it. ${help}`;
  }
  return undefined;
}

function namesAnyHost({ subjectAltName, subject }: X509Certificate): boolean {
  return subjectAltName === undefined ? /^CN=[\w.*:-]+$/m.test(subject) : /\b(DNS|IP Address):/.test(subjectAltName);
}
