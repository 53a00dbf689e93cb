import { hostname } from "node:os";
import type { Log, LogFields } from "../base/ports.ts";
import { safeJson } from "../base/safe-text.ts";

export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;
export const LOG_FORMATS = ["text", "json"] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];
export type LogFormat = (typeof LOG_FORMATS)[number];

/** Controls, line separators and direction overrides: all that could forge a line or drive a terminal. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const NEEDS_QUOTES = /^$|[\s"=\\]/;
const HOSTNAME = hostname();

export function createLog(format: LogFormat, least: LogLevel, sink: { write(line: string): unknown }): Log {
  const lineOf = format === "text" ? textLine : jsonLine;
  const at = (level: LogLevel): Log[LogLevel] =>
    LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(least)
      ? () => undefined
      : (message, fields = {}) => sink.write(lineOf(level, message, fields));
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** It has pino's keys, which log collectors know. */
function jsonLine(level: LogLevel, msg: string, fields: LogFields): string {
  const line = { level, time: new Date().toISOString(), pid: process.pid, hostname: HOSTNAME, ...fields, msg };
  return `${safeJson(JSON.stringify(line))}\n`;
}

function textLine(level: LogLevel, message: string, fields: LogFields): string {
  const pairs = Object.entries(fields).map(([name, value]) => {
    return ` ${name}=${NEEDS_QUOTES.test(String(value)) ? JSON.stringify(value) : value}`;
  });
  return `${new Date().toISOString()} ${level.toUpperCase().padEnd(5)} ${printable(message + pairs.join(""))}\n`;
}
