/** A member's side of `zabra rotate`. Each step is on disk and in force when it is answered, and may be repeated. */

import { X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";
import type { Credentials } from "../core/auth/credentials.ts";
import { replaceSection } from "../core/auth/jaas.ts";
import { jaasModulesOf, type MemberSecrets, type SecretStep, takeStep } from "../core/auth/member-secrets.ts";
import type { Config } from "../core/config/config.ts";
import { readTextFile, replaceTextFile } from "../core/config/files.ts";
import type { ControlCommands } from "./control-socket.ts";
import { openCredentials } from "./credentials.ts";
import type { SharedSecrets } from "./issuing/member-folder.ts";
import { nodeDisk } from "./ports/disk.ts";
import type { TlsUpgrades } from "./tls/upgrades.ts";

export interface Installation {
  /** The member's new key and chain, unless it is only to trust the authority. */
  readonly pem?: string;
  /** The authority's certificate, to be trusted from now on. */
  readonly trust: string;
  /** That of an authority to be trusted no more. */
  readonly distrust?: string;
}

/** `credentials` is the object that the replica reads for each new link to a peer. */
export function secretCommands(
  config: Config,
  credentials: Credentials,
  { contexts, expiry }: TlsUpgrades,
): ControlCommands {
  const { jaasFile, quorumSasl, x509SuperUser } = config.security;

  const secrets = (): MemberSecrets => {
    const { peers, own } = credentials;
    if (!(peers instanceof Map && own && "password" in own)) throw new Error("its members have no shared password");
    return { accepted: Object.fromEntries(peers), user: own.user };
  };

  const pemStores = () => {
    const [first] = contexts;
    const { keyStore, trustStore } = first?.settings ?? {};
    const isShared = contexts.every(
      ({ settings }) => settings.keyStore?.path === keyStore?.path && settings.trustStore?.path === trustStore?.path,
    );
    if (!first || keyStore?.type !== "PEM" || trustStore?.type !== "PEM" || !isShared) {
      throw new Error("its ports do not share one PEM key store and one PEM trust store, as those of `zabra init` do");
    }
    return { keyFile: keyStore.path, trustFile: trustStore.path, ...first.stores };
  };

  return {
    certificate: async () => ({ text: pemStores().certificate.raw.toString("base64") }),

    /** Answers with the subjects that are still connected with a certificate of the distrusted authority. */
    async "install-certificate"([word = ""]) {
      const { pem, trust, distrust }: Installation = JSON.parse(Buffer.from(word, "base64").toString());
      const { keyFile, trustFile, trusted } = pemStores();
      createSecureContext({ key: pem, cert: pem });
      const authority = new X509Certificate(trust);
      if (pem && !new X509Certificate(pem).verify(authority.publicKey))
        throw new Error("the certificate is another authority's");
      const retired = distrust ? [new X509Certificate(distrust)] : [];
      const replaced = [authority, ...retired];
      const kept = trusted.filter(({ publicKey }) => !replaced.some((each) => each.publicKey.equals(publicKey)));
      replaceTextFile(nodeDisk, trustFile, [authority, ...kept].join(""));
      if (pem) replaceTextFile(nodeDisk, keyFile, pem);
      for (const context of contexts) context.readAgain();
      // Other clients may have renewed their files, and would see an error. An operator's key may have leaked.
      const outdated = retired.flatMap((old) => expiry.clientsOf(old));
      for (const { socket, subject } of outdated) if (subject === x509SuperUser) socket.destroy();
      const others = outdated.map(({ subject }) => subject).filter((subject) => subject !== x509SuperUser);
      return { text: JSON.stringify([...new Set(others)]) };
    },

    async "member-secrets"() {
      const shared: SharedSecrets = {
        ...secrets(),
        operator: x509SuperUser ?? "",
        trusted: pemStores().trusted.join(""),
      };
      return { text: JSON.stringify(shared) };
    },

    async "member-secret"([step, user = "", password = ""]) {
      const { server, learner } = jaasModulesOf(takeStep(secrets(), step as SecretStep, user, password));
      const file = jaasFile as string;
      const text = replaceSection(readTextFile(nodeDisk, file), quorumSasl.serverContext, server);
      replaceTextFile(nodeDisk, file, replaceSection(text, quorumSasl.learnerContext, learner));
      const { peers, own } = openCredentials(config);
      Object.assign(credentials, { peers, own });
      return { text: "" };
    },
  };
}
