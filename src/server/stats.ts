/** The least, mean and greatest of a figure. All are zero before the first. */
export class Spread {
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
}

/** Of one connection or of a server. Replace it to reset it. */
export class Traffic {
  received = 0;
  sent = 0;
  /** From a request's arrival until its reply is ready. */
  readonly latencyMs = new Spread();
}

/** Since the server started. They are never reset. */
export class ClientCounters {
  readonly readLatencyMs = new Spread();
  readonly updateLatencyMs = new Spread();
  accepted = 0;
  /** For `maxClientCnxns` or `maxCnxns`. */
  rejected = 0;
  /** Closed for a malformed or oversized packet. */
  malformed = 0;
  authFailed = 0;
  bytesReceived = 0;
  bytesSent = 0;
}
