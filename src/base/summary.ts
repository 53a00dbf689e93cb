/** The least, mean and greatest of a figure. All are zero before the first. */
export class Summary {
  count = 0;
  total = 0;
  min = 0;
  max = 0;
  last = 0;

  get mean(): number {
    return this.count === 0 ? 0 : this.total / this.count;
  }

  record(value: number, times = 1): void {
    if (this.count === 0 || value < this.min) this.min = value;
    if (value > this.max) this.max = value;
    this.count += times;
    this.total += value * times;
    this.last = value;
  }

  add(other: Summary): void {
    if (this.count === 0 || other.min < this.min) this.min = other.min;
    if (other.max > this.max) this.max = other.max;
    this.count += other.count;
    this.total += other.total;
  }
}

/** Each doubling is cut into 16 buckets, so the middle of a bucket is within about 3% of every value in it. */
const STEP_BITS = 4;
const STEPS = 1 << STEP_BITS;
const MAX_MICROS = 2 ** 31 - 1;
const BUCKETS = STEPS * (32 - STEP_BITS);

/** A summary of times in ms that also gives quantiles. Recording adds to one bucket, and allocates nothing. */
export class Timings extends Summary {
  /** Since the start. The difference between two copies is the distribution of the time between them. */
  readonly buckets = new Float64Array(BUCKETS);

  override record(ms: number, times = 1): void {
    super.record(ms, times);
    const micros = Math.min(Math.max(ms * 1000, 0), MAX_MICROS) | 0;
    const shift = Math.max(31 - STEP_BITS - Math.clz32(micros), 0);
    const bucket = shift * STEPS + (micros >> shift);
    this.buckets[bucket] = (this.buckets[bucket] as number) + times;
  }

  /** Of what was recorded after `earlier`, a copy of `buckets`, or else of everything. NaN if that is nothing. */
  quantile(fraction: number, earlier?: Float64Array): number {
    const counts = this.buckets.map((count, bucket) => count - (earlier?.[bucket] ?? 0));
    let left = Math.max(1, Math.ceil(fraction * counts.reduce((sum, count) => sum + count)));
    for (const [bucket, count] of counts.entries()) {
      left -= count;
      if (left > 0) continue;
      const shift = Math.max(Math.floor(bucket / STEPS) - 1, 0);
      const middleMs = ((bucket - shift * STEPS + 0.5) * 2 ** shift) / 1000;
      return Math.min(Math.max(middleMs, this.min), this.max);
    }
    return Number.NaN;
  }
}
