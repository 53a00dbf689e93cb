import { expect, test } from "vitest";
import { SimClock } from "../../../../test/sim/clock.ts";
import { PeerAuth } from "../../auth/peer-auth.ts";
import { defaultConfig } from "../../config/config.ts";
import { defaultSecurity } from "../../config/read-security.ts";
import { ElectionLinks } from "../election/links.ts";
import { dialLeader } from "./leader-link.ts";

test("a dial that is given up in its SASL exchange is never heard of again, on either peer port", () => {
  const heard = [];
  const hear = (what) => heard.push(what);
  const clock = new SimClock();
  const peer = { host: "peer", port: 1 };
  let opened = 0;
  const silent = { remote: peer, write() {}, attach: () => opened++, close() {}, destroy() {} };
  const network = { dial: (_address, _timeoutMs, done) => clock.after(1, () => done(silent)) };
  const ports = { clock, network, log: { warn: hear } };
  const config = defaultConfig({ security: defaultSecurity({ quorumSasl: { learnerRequired: true } }) });
  const auth = new PeerAuth(config, { own: { user: "peer", password: "pw" } }, ports);
  const roster = { selfId: 2, self: { host: "self", electionPort: 1 }, member: () => peer };

  const dial = dialLeader({ config, ports, roster, auth }, 1, hear, hear);
  const links = new ElectionLinks(config, ports, roster, auth, { lost: hear });
  links.reach(1);
  clock.scheduler.runFor(10);
  dial.cancel();
  links.close();
  clock.scheduler.runFor(3_600_000);
  expect([opened, heard]).toEqual([2, []]);
});
