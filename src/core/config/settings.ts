import { dirname, resolve } from "node:path";
import { assert, FatalError } from "../../base/assert.ts";
import { parseHost } from "./hosts.ts";
import type { Flag } from "./jvm-flags.ts";
import { findSetting, nearestKey, UNPREFIXED_FLAG } from "./known-settings.ts";
import { splitList } from "./properties.ts";

export const MAX_KEYS = 2000;
const MAX_SHOWN = 80;
const INT_MAX = 2 ** 31 - 1;
const SECRET_KEY = /(password|superDigest|sessionSecret)$/i;
/** Ignoring one of these would leave open what the operator meant to close. */
const GUARDING_KEY = /^(sslQuorum$|quorum\.auth\.|secureClientPort)/;

/** Text from a file, fit for a message. What follows an "=" may be another key's secret that ran into this line. */
export function shown(text: string): string {
  const start = text.replace(/(?<==).+/s, "").slice(0, MAX_SHOWN);
  return JSON.stringify(start === text ? text : `${start}...`);
}

/** A refusal that one key is to blame for. */
export class SettingError extends FatalError {
  constructor(
    readonly key: string,
    message: string,
  ) {
    super(message);
  }
}

/** The values of zoo.cfg and of the -D flags, read by type. Every complaint names the source and the key. */
export class Settings {
  readonly warnings: string[] = [];
  /** Lines about settings that have no meaning here. */
  readonly ignored: string[] = [];
  readonly #values = new Map<string, { value: string; source: string }>();
  readonly #flags = new Map<string, string>();

  /** `file` is blamed for what is missing. */
  constructor(
    private readonly file: string,
    private readonly cwd: string,
  ) {}

  /** The last of a repeated flag wins. */
  addFlags(flags: readonly Flag[]): void {
    for (const flag of flags) this.#addFlag(flag);
  }

  #addFlag({ source, name, value }: Flag): void {
    const key = name.replace(/^zookeeper\./, "");
    const setting = findSetting(key);
    if (key === name && setting === undefined) return;
    if (key === name && !UNPREFIXED_FLAG.test(name)) {
      this.warnings.push(`${source}: ${shown(name)} is ignored. Did you mean -Dzookeeper.${name}?`);
    } else if (setting?.fileOnly) {
      const complaint = `${source}: ${name}: ZooKeeper reads this only from zoo.cfg`;
      if (GUARDING_KEY.test(key) && value !== "false") throw new FatalError(`${complaint}; move it there or remove it`);
      this.warnings.push(`${complaint}, so it is ignored`);
    } else {
      this.#values.set(key, { value, source });
      this.#flags.set(key, value);
    }
  }

  /** Add the file after the flags: as in ZooKeeper, it wins. */
  addFile(entries: ReadonlyMap<string, string>): void {
    if (entries.size > MAX_KEYS) throw new FatalError(`${this.file}: it has more than ${MAX_KEYS} keys`);
    for (const [key, value] of entries) this.#values.set(key, { value, source: this.file });
  }

  forget(key: string): void {
    this.#values.delete(key);
  }

  /** Judges every key by the table of known settings. */
  review(): void {
    for (const [key, { value, source }] of this.#values) {
      const setting = findSetting(key);
      if (setting === undefined) {
        this.warnings.push(`${source}: ${describeUnknown(key, value)}`);
      } else if (setting.support === "without meaning") {
        this.ignored.push(`${source}: ${key}: has no meaning here. ${setting.note}`);
      } else if (setting.support === "honoured") {
        if (!SECRET_KEY.test(key) && /\s#/.test(value)) {
          this.fail(key, "a # after a value is part of the value; put the comment on a line of its own");
        }
      } else if (!setting.harmless?.test(value)) {
        if (setting.stops) this.fail(key, `is not supported, and it is not safe to ignore. ${setting.note}`);
        this.warn(key, `is not supported, and is ignored. ${setting.note}`);
      }
    }
  }

  fail(key: string, cause: string): never {
    throw new SettingError(key, this.#about(key, cause));
  }

  /** Warnings are not shown when the start fails, so this names a misspelling itself. */
  missing(key: string, more = ""): never {
    const slip = [...this.#values.keys()].find((typed) => !findSetting(typed) && nearestKey(typed) === key);
    this.fail(key, `is not set${more}${slip ? `. Keys are spelt exactly: ${shown(slip)} is not read` : ""}`);
  }

  warn(key: string, cause: string): void {
    this.warnings.push(this.#about(key, cause));
  }

  #about(key: string, cause: string): string {
    return `${this.#values.get(key)?.source ?? this.file}: ${key}: ${cause}`;
  }

  has(key: string): boolean {
    return this.#values.has(key);
  }

  /** The value of the -D flag, even if the file overrides it. */
  flag(key: string): string | undefined {
    return this.#flags.get(key);
  }

  keys(pattern: RegExp): string[] {
    return [...this.#values.keys()].filter((key) => pattern.test(key));
  }

  #raw(key: string): string | undefined {
    assert(findSetting(key)?.support === "honoured", `${key} is read, so the table must list it as honoured`);
    return this.#values.get(key)?.value;
  }

  /** An empty value counts as none. */
  text(key: string): string | undefined {
    return this.#raw(key) || undefined;
  }

  list(key: string): string[] {
    return splitList(this.#raw(key) ?? "");
  }

  path(key: string): string | undefined {
    const text = this.text(key);
    if (text === undefined) return undefined;
    if (/^["']/.test(text)) this.fail(key, "quotes would be part of the name; remove them");
    if (/\p{Cc}/u.test(text)) this.fail(key, `${shown(text)} holds a control character; write / or \\\\ for each \\`);
    return this.absolute(text);
  }

  /** As in ZooKeeper a path starts from the working directory, unless the folder is one that gets copied. */
  absolute(path: string): string {
    return resolve(this.boolean("pathsFromThisFile") ? dirname(this.file) : this.cwd, path);
  }

  host(key: string): string | undefined {
    const text = this.text(key);
    return text && (parseHost(text) ?? this.fail(key, `${shown(text)} is not a host name or address`));
  }

  /** Decimal, or hexadecimal as Java's Integer.getInteger allows. */
  integer(key: string, least = -INT_MAX, most = INT_MAX): number | undefined {
    const text = this.#raw(key);
    if (text === undefined) return undefined;
    if (!/^([+-]?\d+|0x[\da-f]+)$/i.test(text)) this.fail(key, `${shown(text)} is not a whole number`);
    const value = Number(text);
    if (value < least || value > most) this.fail(key, `${shown(text)} is not from ${least} to ${most}`);
    return value;
  }

  port(key: string): number | undefined {
    return this.integer(key, 0, 65_535);
  }

  /** One of these words, in any case. */
  choice<Word extends string>(key: string, words: readonly Word[]): Word | undefined {
    const text = this.text(key);
    if (text === undefined) return undefined;
    const word = words.find((word) => word.toLowerCase() === text.toLowerCase());
    return word ?? this.fail(key, `${shown(text)} is not one of ${words.join(", ")}`);
  }

  boolean(key: string): boolean | undefined {
    const text = this.#raw(key);
    if (text === undefined) return undefined;
    if (!/^(true|false)$/i.test(text)) this.fail(key, `${shown(text)} is neither true nor false`);
    return text.toLowerCase() === "true";
  }

  /** ZooKeeper leaves the default only for the exact opposite word, so `skipACL=true` must keep ACLs in force. */
  yesOrNo(key: string, usual: "yes" | "no"): boolean {
    const text = this.#raw(key) ?? usual;
    if (text === "yes" || text === "no") return text === "yes";
    this.warn(key, `${shown(text)} is neither yes nor no, so it counts as ${usual}, as in ZooKeeper`);
    return usual === "yes";
  }
}

function describeUnknown(key: string, value: string): string {
  if (/^(zookeeper\.)?requireClientAuthScheme$/.test(key)) {
    return `${key}: THIS KEEPS NOBODY OUT, here or in ZooKeeper, which has no such key. To refuse anonymous clients, set enforce.auth.enabled=true and enforce.auth.schemes`;
  }
  const nearest = nearestKey(key);
  if (nearest !== undefined) return `the unknown key ${shown(key)} is ignored. Did you mean ${nearest}?`;
  // It may be the rest of a password that an editor has wrapped.
  if (/^=*$/.test(value)) return "a line that is not of the form key=value is ignored";
  return `the unknown key ${shown(key)} is ignored`;
}
