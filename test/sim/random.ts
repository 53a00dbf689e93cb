import { assert } from "../../src/base/assert.ts";
import type { Random } from "../../src/base/ports.ts";

/** A seeded source of chance (the sfc32 generator). The same seed gives the same sequence on every machine. */
export class SimRandom implements Random {
  private a = 0x9e3779b9 | 0;
  private b: number;
  private c = 0x243f6a88;
  private counter = 1;

  constructor(seed: number) {
    this.b = seed | 0;
    for (let round = 0; round < 15; round++) this.next();
  }

  fraction(): number {
    return this.next() / 2 ** 32;
  }

  bytes(count: number): Buffer {
    const bytes = Buffer.allocUnsafe(count);
    for (let index = 0; index < count; index++) bytes[index] = this.next();
    return bytes;
  }

  /** A whole number from `low` to `high`, both included. */
  between(low: number, high: number): number {
    return low + Math.floor(this.fraction() * (high - low + 1));
  }

  /** From `low` to `high` with every order of magnitude equally likely. `low` must be above zero. */
  scaled(low: number, high: number): number {
    return low * (high / low) ** this.fraction();
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  pick<T>(items: readonly T[]): T {
    assert(items.length > 0, "there is nothing to pick from");
    return items[this.between(0, items.length - 1)] as T;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.between(0, left.length - 1), 1));
  }

  /** A generator of its own for one part, so that its draws do not shift those of the others. */
  fork(): SimRandom {
    return new SimRandom(this.next());
  }

  private next(): number {
    const result = (this.a + this.b + this.counter++) | 0;
    this.a = this.b ^ (this.b >>> 9);
    this.b = (this.c + (this.c << 3)) | 0;
    this.c = (((this.c << 21) | (this.c >>> 11)) + result) | 0;
    return result >>> 0;
  }
}
