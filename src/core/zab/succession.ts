/** The last packet of a leader that hands over. Only Zabra members get it. */

import { type Reader, Writer } from "../../protocol/jute.ts";

export interface Succession {
  /** The epoch that ends. */
  readonly epoch: number;
  readonly heir: number;
  /** The voters that are told to follow the heir. */
  readonly supporters: readonly number[];
}

/** The zero and the empty list are where members of version 1 look for the sessions' deadlines. */
export function encodeSuccession({ epoch, heir, supporters }: Succession): Buffer {
  const out = new Writer().int(epoch).longNumber(heir).int(0);
  for (const ids of [supporters, []]) out.vector(ids, (_, id) => out.longNumber(id));
  return out.written();
}

export function readSuccession(data: Reader): Succession {
  const epoch = data.int();
  const heir = data.longNumber();
  data.int();
  return { epoch, heir, supporters: data.vector(() => data.longNumber()) };
}
