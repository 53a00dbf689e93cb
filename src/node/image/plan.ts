/** What the variables of a container image ask for. Each image has its own reading of them. */

import { propertyLine } from "../../core/config/properties.ts";

/** The value of a variable. An empty one counts as none. */
export type Variables = (name: string) => string | undefined;

export interface ImagePlan {
  /** The lines of a zoo.cfg in this directory. */
  lines(confDir: string): string[];
  /** Files of secrets that go beside a new zoo.cfg, by name. */
  secrets(): Record<string, string>;
  /** The SASL users who alone get the root of a new tree. */
  readonly rootUsers: readonly string[];
}

/** Variable, key and the image's default. */
export type KeyTable = readonly (readonly [string, string, string?])[];

export function isYes(text: string | undefined): boolean {
  return /^(yes|true|1)$/i.test(text ?? "");
}

export function linesOf(table: KeyTable, value: Variables): string[] {
  return table.flatMap(([variable, key, usual]) => {
    const text = value(variable) ?? usual;
    return text === undefined ? [] : [propertyLine(key, text)];
  });
}
