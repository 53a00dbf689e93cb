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
}
