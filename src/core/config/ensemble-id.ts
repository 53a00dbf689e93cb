/**
 * Zxids do not say whose history they number: an ensemble that is rebuilt empty counts from the start again. So Zabra
 * members keep an id with their data. A member always takes its leader's id, or its lack of one, when it syncs.
 * `IdAssignment` says when a leader makes one.
 */

import type { Random } from "../../base/ports.ts";

export interface EnsembleId {
  readonly token: string;
  /** The epoch in which it was given to data that existed already. 0 for an ensemble that began empty. */
  readonly epoch: number;
  /** The members of that moment. None if it begins a history of its own, which no other id can have come before. */
  readonly witnesses: readonly number[];
}

export interface Holder {
  readonly server: number;
  readonly id: EnsembleId | undefined;
}

export function makeEnsembleId(random: Random, epoch = 0, witnesses: readonly number[] = []): EnsembleId {
  return { token: random.bytes(8).toString("hex"), epoch, witnesses };
}

export function areForeign(a: Holder, b: Holder): boolean {
  if (!a.id || !b.id || a.id.token === b.id.token) return false;
  // A server that was no member when an id was made may still hold the one before, which the members had lost.
  const mayPrecede = (server: number, old: EnsembleId, later: EnsembleId): boolean =>
    old.epoch < later.epoch && later.witnesses.length > 0 && !later.witnesses.includes(server);
  return !mayPrecede(a.server, a.id, b.id) && !mayPrecede(b.server, b.id, a.id);
}

export function ensembleIdText(id: EnsembleId): string {
  return [id.token, id.epoch, ...id.witnesses].join(" ");
}

/** What is not an id counts as none, which keeps nobody out. */
export function parseEnsembleId(text: unknown): EnsembleId | undefined {
  if (typeof text !== "string" || !/^[0-9a-f]{16}( \d+)+$/.test(text)) return undefined;
  const [token = "", epoch, ...witnesses] = text.split(" ");
  return { token, epoch: Number(epoch), witnesses: witnesses.map(Number) };
}
