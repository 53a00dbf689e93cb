import type { Log, LogFields } from "../base/ports.ts";
import { safeJson } from "../base/safe-text.ts";

export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;
export const LOG_FORMATS = ["text", "json"] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];
export type LogFormat = (typeof LOG_FORMATS)[number];

export interface LogSink {
  write(line: string): unknown;
}

/** Controls, line separators and direction overrides: all that could forge a line or drive a terminal. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const NEEDS_QUOTES = /^$|[\s"=\\]/;

/** pino is loaded only for JSON: a server that logs text starts sooner and smaller without it. */
export async function createLog(format: LogFormat, least: LogLevel, sink: LogSink): Promise<Log> {
  if (format === "text") return logOf(least, (level, message, fields) => sink.write(textLine(level, message, fields)));
  const { pino } = await import("pino");
  const logger = pino(
    { level: least, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    { write: (line) => sink.write(`${safeJson(line.trimEnd())}\n`) },
  );
  return logOf(least, (level, message, fields) => logger[level](fields, message));
}

export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

function logOf(least: LogLevel, write: (level: LogLevel, message: string, fields: LogFields) => void): Log {
  const at = (level: LogLevel): Log[LogLevel] =>
    LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(least)
      ? () => undefined
      : (message, fields = {}) => write(level, message, fields);
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

function textLine(level: LogLevel, message: string, fields: LogFields): string {
  const pairs = Object.entries(fields).map(([name, value]) => {
    return ` ${name}=${NEEDS_QUOTES.test(String(value)) ? JSON.stringify(value) : value}`;
  });
  return `${new Date().toISOString()} ${level.toUpperCase().padEnd(5)} ${printable(message + pairs.join(""))}\n`;
}
