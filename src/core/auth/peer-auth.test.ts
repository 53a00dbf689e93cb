import fc from "fast-check";
import { expect, test } from "vitest";
import { SimClock } from "../../../test/sim/clock.ts";
import { SimRandom } from "../../../test/sim/random.ts";
import { defaultConfig } from "../config/config.ts";
import { defaultSecurity } from "../config/read-security.ts";
import { PeerAuth } from "./peer-auth.ts";

const REQUIRED = { enabled: true, learnerRequired: true, serverRequired: true };
const OPTIONAL = { enabled: true, learnerRequired: false, serverRequired: false };
const MESSAGE = Buffer.from("what follows the exchange");
const MAGIC = "5f2435013501edcc";

function makeServer(quorumSasl = REQUIRED, password = "pw") {
  const lines = [];
  const clock = new SimClock();
  const ports = { clock, random: new SimRandom(1), log: { warn: (_, { cause }) => lines.push(cause) } };
  const credentials = { peers: new Map([["peer", "pw"]]), own: { user: "peer", password } };
  const auth = new PeerAuth(defaultConfig({ security: defaultSecurity({ quorumSasl }) }), credentials, ports);
  return { auth, lines, clock };
}

function makeEnd() {
  const end = {
    remote: { host: "peer", port: 1 },
    sent: [],
    heard: "",
    results: [],
    attach: (handler) => Object.assign(end, { handler }),
    write: (bytes) => end.sent.push(...bytes),
    close: () => Object.assign(end, { handler: undefined, isClosed: true }),
    done(result) {
      end.results.push(result instanceof Error ? "refused" : "admitted");
      if (result instanceof Error) return;
      end.attach({ onData: (bytes) => Object.assign(end, { heard: end.heard + bytes }) }).handler.onData(result);
      end.write(MESSAGE);
    },
  };
  return end;
}

/** Carries bytes both ways in chunks of the given sizes, and overwrites each when its loan ends. */
function link(dialler, listener, sizes = [1000]) {
  const ends = [makeEnd(), makeEnd()];
  dialler.auth.asDialler(ends[0], "peer", ends[0].done);
  listener.auth.asListener(ends[1], Buffer.from(ends[0].sent.splice(0, sizes[0])), ends[1].done);
  for (let turn = 0; ends.some(({ sent }) => sent.length > 0); turn++) {
    const chunk = Buffer.from(ends[turn % 2].sent.splice(0, sizes[turn % sizes.length]));
    ends[1 - (turn % 2)].handler?.onData(chunk);
    chunk.fill(0);
  }
  return ends.map(({ results, heard }) => `${results}: ${heard}`);
}

test("however the bytes are split, each side is admitted once and loses none that follow", () => {
  const settings = fc.constantFrom(
    [REQUIRED, REQUIRED],
    [REQUIRED, OPTIONAL],
    [OPTIONAL, OPTIONAL],
    [{}, OPTIONAL],
    [{}, {}],
  );
  const sizes = fc.array(fc.integer({ min: 1, max: 120 }), { minLength: 1 });
  const property = fc.property(settings, sizes, ([dialler, listener], sizes) => {
    expect(link(makeServer(dialler), makeServer(listener), sizes)).toEqual(Array(2).fill(`admitted: ${MESSAGE}`));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test.each([REQUIRED, OPTIONAL])("a wrong password is refused, in one line each side however often: %j", (settings) => {
  const [dialler, listener] = [makeServer(REQUIRED, "other"), makeServer(settings)];
  for (let round = 0; round < 3; round++) expect(link(dialler, listener)).toEqual(["refused: ", "refused: "]);
  expect(dialler.lines).toEqual(["it refused the password of user peer"]);
  expect(listener.lines).toEqual(["wrong password for user peer"]);
  listener.clock.scheduler.runFor(3_600_000);
  link(dialler, listener);
  expect(listener.lines).toHaveLength(2);
});

test("a peer that skips SASL is refused where it is required", () => {
  const listener = makeServer();
  expect([link(makeServer({}), listener)[1], listener.lines]).toEqual(["refused: ", ["it does not use SASL"]]);
});

test.each([
  ["asListener", `${MAGIC}000000007fffffff`],
  ["asListener", `${MAGIC}00000000fffffff0`],
  ["asDialler", `${MAGIC}0000000100000000`],
  ["asDialler", `${MAGIC}00000001000000076e6f6e63653d61`],
])("%s refuses a bad length, or a success without proof: %s", (role, packet) => {
  const [{ auth }, end] = [makeServer(), makeEnd()];
  if (role === "asListener") auth.asListener(end, Buffer.alloc(0), end.done);
  else auth.asDialler(end, "peer", end.done);
  end.handler.onData(Buffer.from(packet, "hex"));
  expect([end.results, end.isClosed]).toEqual([["refused"], true]);
});

test("a probe costs no line, a stalled peer is dropped, and a cancelled exchange is not heard of", () => {
  const { auth, lines, clock } = makeServer();
  const [probe, stalled, cancelled] = [makeEnd(), makeEnd(), makeEnd()];
  auth.asListener(probe, Buffer.alloc(0), probe.done);
  probe.handler.onClose("closed");
  auth.asListener(stalled, Buffer.from(MAGIC, "hex"), stalled.done);
  auth.asDialler(cancelled, "peer", cancelled.done).cancel();
  clock.scheduler.runFor(60_000);
  expect([probe.results, stalled.results, cancelled.results]).toEqual([["refused"], ["refused"], []]);
  expect(lines).toEqual(["the exchange took over 30000 ms"]);
});
