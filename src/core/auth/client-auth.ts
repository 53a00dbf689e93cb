import { createHash } from "node:crypto";
import type { Ports, Stream } from "../../base/ports.ts";
import { isSameSecret } from "../../base/secrets.ts";
import { Code } from "../../protocol/codes.ts";
import { CLIENT_URI, DigestMd5Server, SaslError } from "../../protocol/digest-md5.ts";
import { GssapiServer } from "../../protocol/gssapi.ts";
import type { Identity } from "../../protocol/records.ts";
import type { Config } from "../config/config.ts";
import type { Credentials } from "./credentials.ts";
import { type Grants, passwordIdentity } from "./grants.ts";
import { canonicalIp } from "./ip.ts";
import type { User } from "./users.ts";

/** For one connection. Its identities travel with every write that it sends to the leader. */
export const MAX_IDENTITIES = 1000;
export const MAX_IDENTITY_CHARACTERS = 64 * 1024;

const MAX_SHOWN_SCHEME_LENGTH = 100;
const SUPER: Identity = { scheme: "super", id: "" };

export interface SaslReply {
  readonly code: number;
  readonly token: Buffer | null;
  readonly close: boolean;
}

/** What a verified certificate with this subject proves. */
export function certificateIdentities({ security }: Config, subject: string | undefined): Identity[] {
  if (subject === undefined) return [];
  return [{ scheme: "x509", id: subject }, ...(subject === security.x509SuperUser ? [SUPER] : [])];
}

/** Who one client connection has shown itself to be. */
export class ClientAuth {
  /** Replaced, never changed in place, so a queued request keeps those that it was sent with. */
  identities: readonly Identity[] = [];
  /** `enforce.auth.*` is satisfied. */
  isAdmitted = false;
  private sasl: DigestMd5Server | GssapiServer | undefined;
  /** The users that had a password when the exchange began. */
  private listed: readonly User[] = [];
  private hasLogged = false;

  constructor(
    private readonly config: Config,
    private readonly credentials: Credentials,
    private readonly stream: Stream,
    private readonly ports: Pick<Ports, "random" | "log">,
  ) {
    this.grant({ scheme: "ip", id: canonicalIp(stream.remote.host) }, false);
    const [certified, ...more] = certificateIdentities(config, stream.certificateSubject);
    if (certified) this.grant(certified, more.includes(SUPER));
  }

  /**
   * An auth packet. On false, reply AuthFailed and close; but see `isForAnotherEnsemble`. A
   * digest is never wrong here: a wrong password is an identity that no ACL names.
   */
  add(scheme: string, credential: Buffer | null): boolean {
    const cause = this.tryAdd(scheme, credential);
    if (cause !== undefined) this.logRefusal(scheme.slice(0, MAX_SHOWN_SCHEME_LENGTH), cause);
    return cause === undefined;
  }

  /** Of a packet that was refused. Without its provider, `ensemble` is an unknown scheme like any other. */
  isForAnotherEnsemble(scheme: string): boolean {
    return scheme === "ensemble" && this.config.security.schemes.has(scheme);
  }

  saslStep(token: Buffer | null, grants?: Grants): SaslReply {
    const { clients } = this.credentials;
    const { security } = this.config;
    if (!this.sasl) this.listed = grants?.users.filter(({ passwordHash }) => passwordHash) ?? [];
    if (!clients && this.listed.length === 0) {
      this.logRefusal("sasl", `this server has no JAAS section ${security.saslServerContext}`);
      // ZooKeeper answers so too, and its client takes the missing token as a failure.
      return { code: Code.Ok, token: null, close: false };
    }
    try {
      this.sasl ??= this.beginSasl(token);
      const answer = this.sasl.step(token ?? Buffer.alloc(0));
      const { user } = this.sasl;
      const listed = "usedHash" in this.sasl && this.sasl.usedHash && this.listed.find(({ name }) => name === user);
      // A listed user is never an operator, whatever its name.
      if (user !== undefined)
        this.grant({ scheme: "sasl", id: user }, !listed && security.saslSuperUsers.includes(user));
      if (listed) this.grant(passwordIdentity(listed), false);
      return { code: Code.Ok, token: answer, close: false };
    } catch (error) {
      if (!(error instanceof SaslError)) throw error;
      this.logRefusal("sasl", error.message);
      const isRequired = security.requiredSchemes.includes("sasl");
      if (security.allowSaslFailedClients && !isRequired) return { code: Code.Ok, token: null, close: false };
      return { code: isRequired ? Code.SessionClosedRequireAuth : Code.AuthFailed, token: null, close: true };
    }
  }

  /** For a request that came while `isAdmitted` was false. */
  logNotAdmitted(): void {
    this.logRefusal(this.config.security.requiredSchemes.join(","), "it sent a request without authenticating");
  }

  /** DIGEST-MD5 opens with an empty token, and Kerberos does not. */
  private beginSasl(token: Buffer | null): DigestMd5Server | GssapiServer {
    const { clients } = this.credentials;
    const isKerberos = clients !== undefined && "acceptor" in clients;
    if (isKerberos && (token?.length || this.listed.length === 0))
      return new GssapiServer(clients.acceptor, clients.idOf);
    const hashOf = (user: string): string | undefined => this.listed.find(({ name }) => name === user)?.passwordHash;
    return new DigestMd5Server((isKerberos ? undefined : clients) ?? new Map(), this.ports.random, CLIENT_URI, hashOf);
  }

  /** Returns the cause of a refusal. */
  private tryAdd(scheme: string, credential: Buffer | null): string | undefined {
    const { security } = this.config;
    if (!security.schemes.has(scheme)) return "this server has no such scheme";
    switch (scheme) {
      case "ip":
        return undefined;
      case "digest":
        return credential ? this.addDigest(credential) : "it sent no credential";
      case "x509":
        return this.stream.certificateSubject === undefined ? "it showed no certificate" : undefined;
      case "ensemble": {
        const names = security.ensembleNames;
        const isOurs = !credential?.length || names.length === 0 || names.includes(credential.toString());
        return isOurs ? undefined : "it named another ensemble";
      }
      default:
        return "this scheme takes no auth packet";
    }
  }

  private addDigest(credential: Buffer): string | undefined {
    const { superDigest, security } = this.config;
    const text = credential.toString();
    const id = `${text.split(":", 1)[0]}:${createHash(security.digestAlgorithm).update(text).digest("base64")}`;
    if (this.identities.some((held) => held.scheme === "digest" && held.id === id)) return undefined;
    const characters = this.identities.reduce((sum, held) => sum + held.id.length, id.length);
    if (this.identities.length >= MAX_IDENTITIES || characters > MAX_IDENTITY_CHARACTERS) {
      return `it is over the limit of ${MAX_IDENTITIES} identities or ${MAX_IDENTITY_CHARACTERS} characters`;
    }
    this.grant({ scheme: "digest", id }, superDigest !== undefined && isSameSecret(id, superDigest));
    return undefined;
  }

  private grant(identity: Identity, isSuper: boolean): void {
    const { requiredSchemes } = this.config.security;
    const becomesSuper = isSuper && !this.identities.includes(SUPER);
    this.identities = [...this.identities, identity, ...(becomesSuper ? [SUPER] : [])];
    this.isAdmitted ||= requiredSchemes.length === 0 || requiredSchemes.includes(identity.scheme);
  }

  /** One line for a connection, however often it tries. */
  private logRefusal(scheme: string, cause: string): void {
    if (this.hasLogged) return;
    this.hasLogged = true;
    this.ports.log.warn("A client failed to authenticate", { client: this.stream.remote.host, scheme, cause });
  }
}
