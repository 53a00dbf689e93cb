/** Corners of authentication and of multi, in which ZooKeeper is the measure. */

import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { codeName, Op } from "../../src/protocol/codes.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { SASL_PROVIDER, useJaas } from "../support/security.ts";
import { OPEN_ACL } from "../support/wire.ts";

const outcome = (call: Promise<unknown>) =>
  call.then(
    () => "Ok",
    (error) => error.code,
  );
const onlyFor = (scheme: string, id: string) => [{ perms: 31, scheme, id }];

describe.each(["apache", "zabra"] as const)("on %s", (kind) => {
  test("letAnySaslUserDoX is honoured, and a scheme without its provider lets nobody in", async () => {
    const ensemble = await prepareEnsemble({
      servers: [kind],
      settings: (server) =>
        useJaas(server) && {
          ...SASL_PROVIDER,
          "authProvider.2": "org.apache.zookeeper.server.auth.EnsembleAuthenticationProvider",
          ensembleAuthName: "ours",
          letAnySaslUserDoX: "anyone",
        },
    });
    await ensemble.start();
    const server = ensemble.member(1);
    const anonymous = await server.connect();
    for (const id of ["anyone", "bob", "admin"]) await anonymous.create(`/${id}`, "", 0, onlyFor("sasl", id));
    const asBob = async () => {
      const bob = await connect(server.address, {
        sasl: { user: "bob", password: "bob-secret" },
        connectTimeoutMs: 60_000,
      });
      onTestFinished(() => bob.close());
      const paths = ["/anyone", "/bob", "/admin"];
      const outcomes = await Promise.all(paths.flatMap((path) => [bob.get(path), bob.set(path, "new")].map(outcome)));
      await bob.close();
      return outcomes.join(" ");
    };
    const claims = async (scheme: string, name: string) =>
      outcome((await server.connect()).ok({ op: Op.auth, scheme, credential: Buffer.from(name) }));

    expect(await asBob()).toBe("Ok Ok Ok Ok NoAuth NoAuth");
    expect(await outcome(anonymous.children("/anyone"))).toBe("NoAuth");
    expect([await claims("ensemble", "ours"), await claims("ensemble", "theirs")]).toEqual(["Ok", "ConnectionLoss"]);

    server.configure({ "authProvider.1": undefined, "authProvider.2": undefined });
    await server.restart();
    expect(await asBob()).toBe("NoAuth NoAuth NoAuth NoAuth NoAuth NoAuth");
    for (const scheme of ["ensemble", "sasl", "x509"]) expect(await claims(scheme, "ours"), scheme).toBe("AuthFailed");
  });

  test("a multi with a part of the wrong kind is refused whole, and the connection goes on", async () => {
    const ensemble = await prepareEnsemble({ servers: [kind] });
    await ensemble.start();
    const client = await ensemble.member(1).connect();
    const [get, children, exists] = [Op.getData, Op.getChildren, Op.exists].map((op) => ({
      op,
      path: "/",
      watch: false,
    }));
    const create = { op: Op.create, path: "/a", data: Buffer.alloc(0), acl: OPEN_ACL, flags: 0 };
    const setAcl = { op: Op.setACL, path: "/", acl: OPEN_ACL, version: -1 };
    const requests = [
      ...[[get], [get, children], [create, get], [get, create], [exists], [setAcl]].map((parts) => ({
        op: Op.multi,
        parts,
      })),
      ...[[create], [get, create], [exists]].map((parts) => ({ op: Op.multiRead, parts })),
    ];
    const replies = await Promise.all(requests.map((request) => client.call(request)));
    expect(replies.map(({ code }) => codeName(code))).toEqual(requests.map(() => "MarshallingError"));
    expect(await client.children("/")).toEqual(["zookeeper"]);
  });
});
