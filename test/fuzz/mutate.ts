import { Writer } from "../../src/protocol/jute.ts";
import type { SimRandom } from "../sim/random.ts";

/** The packets of a conversation, or the lines or records of a file. */
export type Input = Buffer[];

const INTS = [-(2 ** 31), -2, -1, 0, 1, 2, 127, 255, 65_536, 2 ** 20, 2 ** 30, 2 ** 31 - 1];
const WORDS =
  String.raw`null true -1 0.5 1e999 "" "x" [] [null] {} {"toString":0} __proto__ / // .. \ " : , = ; é`.split(" ");
/** A string, number or word, or any other character. */
const TOKEN = /"(?:[^"\\]|\\.)*"|[\w.-]+|./gs;
const MAX_RECORDS = 400;
const MAX_RECORD_BYTES = 256 * 1024;
/** For a piece that is repeated. The longest shows work that grows with the square of the size. */
const RUN_BYTES = [16, 256, 4096, MAX_RECORD_BYTES];

/** A few changes, for which `other` lends material. */
export function mutate(input: Input, other: Input, random: SimRandom): Input {
  const records = [...input];
  for (let left = random.pick([1, 1, 2, 4]); left > 0; left--) {
    // The first records are handshakes and headers, which have the most fields.
    const at = random.between(0, random.pick([records.length, Math.min(records.length, 12)]) - 1);
    const record = records[at];
    const lent = random.pick(other);
    if (random.chance(0.8)) records[at] = change(record, lent, random).subarray(0, MAX_RECORD_BYTES);
    else records.splice(at, 1, ...random.pick([[], [record, record], [lent, record], [lent]]));
    if (records.length === 0) return input;
  }
  return records.slice(0, MAX_RECORDS);
}

function change(bytes: Buffer, lent: Buffer, random: SimRandom): Buffer {
  const at = random.between(0, bytes.length);
  const count = Math.floor(random.scaled(1, 64));
  const put = (start: number, end: number, part: Buffer) =>
    Buffer.concat([bytes.subarray(0, start), part, bytes.subarray(end)]);

  // Most changes inside a field would spoil its length, so some keep that right.
  const fields = fieldsOf(bytes);
  if (fields.length > 0 && random.chance(0.5)) {
    const [start, end] = random.pick(fields);
    const [from, to] = random.pick([[0, 0], ...fieldsOf(lent)]);
    const content = random.chance(0.2) ? lent.subarray(from, to) : change(bytes.subarray(start, end), lent, random);
    return put(start - 4, end, new Writer().buffer(content).written());
  }
  const text = bytes.toString("latin1");
  if (/^[\s -~]+$/.test(text) && random.chance(0.7)) {
    const { index, 0: token } = random.pick([...text.matchAll(TOKEN)]);
    const word = random.pick(random.pick([WORDS, WORDS, lent.toString().match(TOKEN) ?? WORDS]));
    return put(index, index + token.length, Buffer.from(word));
  }
  const piece = text.slice(at, at + count);
  return random.pick([
    () => put(at, at + 1, Buffer.of(bytes[at] ^ (1 << random.between(0, 7)))),
    () => put(at, at + 1, Buffer.of(bytes[at] + random.pick([-1, 1]))),
    () => put(at, at + 1, random.bytes(1)),
    () => put(at, at + 4, new Writer().int(random.pick(INTS)).written()),
    () => put(at & ~3, (at & ~3) + 4, new Writer().int(random.pick([...INTS, random.between(0, 128)])).written()),
    () => put(at, at + count, Buffer.alloc(0)),
    () => put(at, random.pick([at, bytes.length]), Buffer.alloc(random.pick(RUN_BYTES), piece, "latin1")),
    () => put(at, bytes.length, lent.subarray(random.between(0, lent.length))),
    () => bytes.subarray(0, at),
  ])();
}

/** The ranges that seem to follow their own length. */
function fieldsOf(bytes: Buffer): [start: number, end: number][] {
  const fields: [number, number][] = [];
  for (let start = 4; start < Math.min(bytes.length, 4096); start++) {
    const length = bytes.readInt32BE(start - 4);
    if (length > 1 && start + length <= bytes.length) fields.push([start, start + length]);
  }
  return fields;
}
