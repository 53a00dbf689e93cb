/** Tries a server's Kerberos logins with the KDC. A start does not, so that it need not wait for one. */

import { type Acceptor, type Established, type Initiator, KerberosError, type Service } from "../../base/kerberos.ts";
import type { Credentials } from "../../core/auth/credentials.ts";
import { parseJaas } from "../../core/auth/jaas.ts";
import { kerberosLoginOf, type Section, sectionOf } from "../../core/auth/login-sections.ts";
import { checkMember } from "../../core/auth/principals.ts";
import type { Config } from "../../core/config/config.ts";
import { readTextFile } from "../../core/config/files.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { lookUpName } from "../../node/ports/kerberos/host-name.ts";
import { nodeKerberos } from "../../node/ports/kerberos/kerberos.ts";
import { SaslError } from "../../protocol/digest-md5.ts";
import type { Findings } from "./findings.ts";

const KDC_TIMEOUT_MS = 10_000;

export async function checkKerberos(config: Config, credentials: Credentials, findings: Findings): Promise<void> {
  const { jaasFile: file, saslServerContext, quorumSasl } = config.security;
  if (file === undefined) return;
  const sections = parseJaas(readTextFile(nodeDisk, file), file);
  const attempt = async (name: string, action: (section: Section) => Promise<void>): Promise<void> => {
    try {
      await action(sectionOf(sections, name, file));
    } catch (error) {
      if (!(error instanceof KerberosError || error instanceof SaslError)) throw error;
      findings.obstacle("Refused", `${file}: section ${name}: ${error.message}`);
    }
  };
  const { clients, peers, own } = credentials;
  if (clients && "acceptor" in clients) await attempt(saslServerContext, (section) => checkKeytab(section, findings));
  if (peers && "acceptor" in peers)
    await attempt(quorumSasl.serverContext, (section) => checkKeytab(section, findings));
  if (own && "request" in own && quorumSasl.learnerRequired) {
    const listener = sectionOf(sections, quorumSasl.serverContext, file);
    await attempt(quorumSasl.learnerContext, () => checkAsPeer(config, own, listener, findings));
  }
}

/** A keytab may hold a key that the KDC has since replaced. Only a ticket for it shows that. */
async function checkKeytab(section: Section, findings: Findings): Promise<void> {
  const login = kerberosLoginOf(section, nodeDisk);
  if (section.options.get("isInitiator")?.toLowerCase() === "false") {
    findings.note("Warning", `section ${section.name} has isInitiator=false, so its keytab was not tried with the KDC`);
    return;
  }
  const { principal: name = "" } = login;
  const principal = name.includes("@") ? name : `${name}@${nodeKerberos.defaultRealm()}`;
  const ticket = await ticketFor(nodeKerberos.initiator(login), { principal, host: "", canonicalize: false });
  acceptorOf(section).accept(ticket.token);
  findings.fact(`Kerberos principal of ${section.name}`, ticket.principal);
}

/** Gets a ticket for each member, and judges this server's principal and keytab as its peers will. */
async function checkAsPeer(config: Config, own: Initiator, listener: Section, findings: Findings): Promise<void> {
  const { peerPrincipal: principal, canonicalizeHosts: canonicalize } = config.security.kerberos;
  const members = [...(config.membership?.members.values() ?? [])];
  const serviceOf = (host: string): Service => ({ principal, host, canonicalize });
  // Such a line is only for listening: the peers' files have this server's real name.
  const isUnnamed = (host: string): boolean => host === "0.0.0.0" || host === "::";
  const named = members.filter(({ host }) => !isUnnamed(host));
  for (const { id, host } of named) {
    const ticket = await ticketFor(own, serviceOf(host));
    if (id !== config.serverId) continue;
    const hosts = await Promise.all(named.map((member) => (canonicalize ? lookUpName(member.host) : member.host)));
    checkMember(ticket.principal, "", hosts);
    try {
      if (listener.isKerberos) acceptorOf(listener).accept(ticket.token);
    } catch (error) {
      if (!(error instanceof KerberosError)) throw error;
      const asked = `peers ask for ${principal} (quorum.auth.kerberos.servicePrincipal)`;
      throw new KerberosError(`${asked}, which section ${listener.name} refuses: ${error.message}`);
    }
  }
  if (named.every(({ id }) => id !== config.serverId)) {
    findings.note(
      "Warning",
      `server.${config.serverId} names no host, so its principal was not judged as a peer would`,
    );
  }
}

/** It notes no token, since the data directory may be a running server's. */
function acceptorOf(section: Section): Acceptor {
  return nodeKerberos.acceptor(kerberosLoginOf(section, nodeDisk), undefined);
}

function ticketFor(initiator: Initiator, service: Service): Promise<Established> {
  return new Promise((resolve, reject) => {
    initiator.request(service, KDC_TIMEOUT_MS, (result) =>
      result instanceof Error ? reject(result) : resolve(result),
    );
  });
}
