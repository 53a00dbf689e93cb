/** First in, first out, in constant time. Array.shift is linear once an array is large. */
export class Queue<T> {
  private ring: (T | undefined)[] = new Array(4);
  private head = 0;
  private count = 0;

  get length(): number {
    return this.count;
  }

  push(item: T): void {
    if (this.count === this.ring.length) this.grow();
    this.ring[(this.head + this.count++) & (this.ring.length - 1)] = item;
  }

  peek(): T | undefined {
    return this.ring[this.head];
  }

  shift(): T | undefined {
    if (this.count === 0) return undefined;
    const item = this.ring[this.head];
    this.ring[this.head] = undefined;
    this.head = (this.head + 1) & (this.ring.length - 1);
    this.count--;
    return item;
  }

  *[Symbol.iterator](): Iterator<T> {
    for (let index = 0; index < this.count; index++) {
      yield this.ring[(this.head + index) & (this.ring.length - 1)] as T;
    }
  }

  private grow(): void {
    this.ring = this.ring.slice(this.head).concat(this.ring.slice(0, this.head), new Array(this.count));
    this.head = 0;
  }
}
