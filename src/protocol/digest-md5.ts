/** SASL DIGEST-MD5 (RFC 2831), for authentication only. Messages are held as latin1 strings, one character a byte. */

import { createHash } from "node:crypto";
import type { Random } from "../base/ports.ts";
import { isSameSecret } from "../base/secrets.ts";

/** ZooKeeper uses these fixed names in place of a host's. The part after the slash is the realm. */
export const CLIENT_URI = "zookeeper/zk-sasl-md5";
export const QUORUM_URI = "zookeeper-quorum/zk-quorum-sasl-md5";

/** The RFC's limit on a response. */
export const MAX_TOKEN_BYTES = 4096;

const NONCE_BYTES = 30;
const FIRST_USE = "00000001";
const MAX_SHOWN_USER_LENGTH = 100;

/** The other side did not prove who it is. The message holds no secret. */
export class SaslError extends Error {
  override readonly name = "SaslError";
}

interface Exchange {
  /** The MD5 of user:realm:password, in hex. */
  readonly secret: string;
  readonly nonce: string;
  readonly cnonce: string;
  readonly authzid: string | undefined;
  readonly uri: string;
}

export class DigestMd5Client {
  complete = false;
  private expectedProof: string | undefined;

  /** The exchange opens with an empty token from the client. */
  constructor(
    private readonly user: string,
    private readonly password: string,
    private readonly random: Random,
    private readonly uri = CLIENT_URI,
  ) {}

  /** The token to send, or undefined once the server has proved that it knows the password too. Throws SaslError. */
  step(challenge: Buffer): Buffer | undefined {
    const fields = parseFields(challenge);
    if (this.expectedProof === undefined) return this.respond(fields);
    if (!isSameSecret(required(fields, "rspauth"), this.expectedProof)) {
      throw new SaslError("the server does not know the password");
    }
    this.complete = true;
    return undefined;
  }

  private respond(fields: Fields): Buffer {
    const realm = fields.get("realm") ?? "";
    const exchange: Exchange = {
      secret: hashPassword(this.user, this.password, realm),
      nonce: required(fields, "nonce"),
      cnonce: newNonce(this.random),
      authzid: undefined,
      uri: this.uri,
    };
    this.expectedProof = proof(exchange, "");
    return encodeFields({
      charset: "utf-8",
      username: quote(utf8(this.user)),
      realm: quote(realm),
      nonce: quote(exchange.nonce),
      nc: FIRST_USE,
      cnonce: quote(exchange.cnonce),
      "digest-uri": quote(this.uri),
      response: proof(exchange, "AUTHENTICATE"),
      qop: "auth",
    });
  }
}

export class DigestMd5Server {
  /** Set once the client has proved its password. A name that it asks to act as is never taken up. */
  user: string | undefined;
  /** It was the password of which only the hash is known. */
  usedHash = false;
  private readonly realm: string;
  private readonly nonce: string;
  private steps = 0;

  constructor(
    private readonly passwords: ReadonlyMap<string, string>,
    random: Random,
    private readonly uri = CLIENT_URI,
    /** For more users, what `hashPassword` gave. */
    private readonly hashOf?: (user: string) => string | undefined,
  ) {
    this.realm = realmOf(uri);
    this.nonce = newNonce(random);
  }

  /** Answers the client's empty opening, and then its one response. Throws SaslError. */
  step(token: Buffer): Buffer {
    const step = ++this.steps;
    if (step === 2) return this.verify(parseFields(token));
    if (step > 2) throw new SaslError("the exchange is already over");
    if (token.length > 0) throw new SaslError("the mechanism is not DIGEST-MD5");
    const { realm, nonce } = this;
    return encodeFields({ realm: quote(realm), nonce: quote(nonce), charset: "utf-8", algorithm: "md5-sess" });
  }

  private verify(fields: Fields): Buffer {
    const { nonce, realm, uri } = this;
    const expected = { nonce, realm, nc: FIRST_USE, "digest-uri": uri };
    for (const [name, value] of Object.entries(expected)) {
      if (required(fields, name) !== value) throw new SaslError(`the ${name} is not this server's`);
    }
    if ((fields.get("qop") ?? "auth") !== "auth") throw new SaslError("only the qop auth is supported");
    const rest = { nonce, uri, cnonce: required(fields, "cnonce"), authzid: fields.get("authzid") };
    const response = required(fields, "response");
    const user = Buffer.from(required(fields, "username"), "latin1").toString();
    const password = this.passwords.get(user);
    // Java follows the RFC; kazoo always hashes UTF-8. An unknown user costs the same work as a known one.
    const fits = (secret: string): boolean => isSameSecret(response, proof({ ...rest, secret }, "AUTHENTICATE"));
    const ofPassword = [hashedForm, utf8].map((encode) => hashPassword(user, password ?? "", realm, encode)).find(fits);
    const hash = this.hashOf?.(user);
    this.usedHash = fits(hash ?? "") && hash !== undefined;
    const secret = this.usedHash ? hash : password === undefined ? undefined : ofPassword;
    if ((password ?? hash) === undefined) throw new SaslError(`unknown user ${user.slice(0, MAX_SHOWN_USER_LENGTH)}`);
    if (!secret) throw new SaslError(`wrong password for user ${user}`);
    this.user = user;
    return encodeFields({ rspauth: proof({ ...rest, secret }, "") });
  }
}

/** All that a server needs to know of a password. */
export function hashPassword(user: string, password: string, realm = realmOf(CLIENT_URI), encode = hashedForm): string {
  return md5(`${encode(user)}:${realm}:${encode(password)}`);
}

function realmOf(uri: string): string {
  return uri.slice(uri.indexOf("/") + 1);
}

/** The client's proof has the method AUTHENTICATE, and the server's has none. */
function proof({ secret, nonce, cnonce, authzid, uri }: Exchange, method: string): string {
  const session = [
    Buffer.from(secret, "hex").toString("latin1"),
    nonce,
    cnonce,
    ...(authzid === undefined ? [] : [authzid]),
  ].join(":");
  return md5([md5(session), nonce, FIRST_USE, cnonce, "auth", md5(`${method}:${uri}`)].join(":"));
}

function md5(bytes: string): string {
  return createHash("md5").update(bytes, "latin1").digest("hex");
}

function newNonce(random: Random): string {
  return random.bytes(NONCE_BYTES).toString("base64");
}

function utf8(text: string): string {
  return Buffer.from(text).toString("latin1");
}

/** A name or password is hashed as ISO 8859-1 if it fits, and otherwise as UTF-8. */
function hashedForm(text: string): string {
  return /[\u0100-\uffff]/.test(text) ? utf8(text) : text;
}

type Fields = ReadonlyMap<string, string>;

function parseFields(token: Buffer): Fields {
  if (token.length > MAX_TOKEN_BYTES) throw new SaslError(`the token is over ${MAX_TOKEN_BYTES} bytes`);
  const text = token.toString("latin1");
  const field = /[\s,]*(?:([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s",]+))\s*(?:,|$)|$)/sy;
  const fields = new Map<string, string>();
  while (field.lastIndex < text.length) {
    const match = field.exec(text);
    if (!match) throw new SaslError("the token is malformed");
    const [, name, quoted = "", plain] = match;
    if (name === undefined) break;
    if (fields.has(name.toLowerCase())) throw new SaslError("the token repeats a field");
    fields.set(name.toLowerCase(), plain ?? quoted.replace(/\\(.)/gs, "$1"));
  }
  return fields;
}

function required(fields: Fields, name: string): string {
  const value = fields.get(name);
  if (value === undefined) throw new SaslError(`the token has no ${name}`);
  return value;
}

function quote(value: string): string {
  return `"${value.replace(/["\\]/g, "\\$&")}"`;
}

function encodeFields(fields: Readonly<Record<string, string>>): Buffer {
  const pairs = Object.entries(fields).map(([name, value]) => `${name}=${value}`);
  return Buffer.from(pairs.join(","), "latin1");
}
