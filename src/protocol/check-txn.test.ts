import { expect, test } from "vitest";
import { Op } from "./codes.ts";
import { DecodeError, Reader, Writer } from "./jute.ts";
import { checkTxn } from "./txns.ts";

const txnOf = (op: number, body: Writer) =>
  new Writer().long(1n).int(1).long(1n).long(1n).int(op).raw(body.written()).written();
const withAcl = (out: Writer) => out.int(1).int(31).string("world").string("anyone");
const create = (path = "/a/b") => withAcl(new Writer().string(path).string("data"));

const BODIES: [number, Writer][] = [
  [Op.create2, create().boolean(true).int(1)],
  [Op.createContainer, create().int(1)],
  [Op.createTTL, create().int(1).long(5n)],
  [Op.delete, new Writer().string("/a")],
  [Op.setData, new Writer().string("/").buffer(null).int(1)],
  [Op.setACL, withAcl(new Writer().string("/")).int(1)],
  [Op.check, new Writer().string("/").int(1)],
  [Op.multi, new Writer().int(1).int(Op.delete).buffer(new Writer().string("/a").written())],
  [Op.createSession, new Writer().int(4000)],
  [Op.error, new Writer().int(-101)],
];

test.each(BODIES)("a txn of type %i passes whole, and not when it is cut anywhere", (op, body) => {
  const txn = txnOf(op, body);
  checkTxn(new Reader(txn));
  for (let length = 0; length < txn.length; length++) {
    expect(() => checkTxn(new Reader(txn.subarray(0, length)))).toThrow(DecodeError);
  }
});

test.each(["", "a", "/", "/a/", "//a"])("no node can be made or deleted at %j", (path) => {
  const txns = [
    txnOf(Op.create, create(path).boolean(false)),
    txnOf(Op.delete, new Writer().string(path)),
    txnOf(Op.closeSession, new Writer().int(1).string(path)),
  ];
  for (const txn of txns) expect(() => checkTxn(new Reader(txn))).toThrow("invalid path");
});
