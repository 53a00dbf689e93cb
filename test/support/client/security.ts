import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { keepSession } from "../../../src/client/index.ts";
import { makeCertificate, writeStores } from "../certificates.ts";
import { scratchDirectory, zabra } from "../run.ts";
import { DIGEST_MODULE, type Fixture } from "./fixture.ts";

export function testSecurity(fixture: Fixture) {
  const ann = makeCertificate("ann", { issuer: fixture.authority });
  const tls = { ca: fixture.authority.cert, cert: ann.cert, key: ann.key };

  test("mutual TLS gives an x509 identity", async () => {
    const zk = await fixture.connect(fixture.secureAddress, { tls });
    expect(await zk.whoAmI()).toContainEqual({ scheme: "x509", user: "CN=ann" });
  });

  test("TLS is refused for an unknown client, an unknown server, or a server of another name", async () => {
    const { cert, key } = makeCertificate("stranger");
    const attempt = (changes) =>
      fixture.connect(fixture.secureAddress, { tls: { ...tls, ...changes }, connectTimeoutMs: 2000 });
    await Promise.all([
      expect(attempt({ cert, key })).rejects.toMatchObject({ code: "ConnectionLoss" }),
      expect(attempt({ ca: cert })).rejects.toThrow(/certificate/),
      expect(attempt({ servername: "other.example" })).rejects.toThrow(/does not match/),
    ]);
  });

  test("an expired certificate is named as the cause, and ends keepSession", async () => {
    const { cert, key } = makeCertificate("late", { issuer: fixture.authority, expired: true });
    const running = keepSession(fixture.secureAddress, () => {}, {
      tls: { ...tls, cert, key },
      connectTimeoutMs: 1000,
    });
    await expect(running).rejects.toThrow(/^AuthFailed: the client's certificate expired on /);
  });

  test("SASL logs in on every connection, and a wrong password is refused", async () => {
    const { another, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed({ sasl: { user: "ann", password: "secret" } });
    await cutOff.create("/mine", "m", { acl: [{ scheme: "sasl", id: "ann", perms: 31 }] });
    relay.cut();
    expect((await cutOff.get("/mine")).data.toString()).toBe("m");
    await expect(another({ sasl: { user: "ann", password: "wrong" } })).rejects.toMatchObject({ code: "AuthFailed" });
  });

  test("the shell and status take TLS and JAAS settings as zkCli does", async () => {
    const directory = scratchDirectory();
    const [jaas, file] = [join(directory, "client.jaas"), join(directory, "client.properties")];
    writeFileSync(jaas, `Client { ${DIGEST_MODULE} required username="ann" password="secret"; };`);
    const stores = writeStores(join(directory, "ann"), "ssl", ann, [fixture.authority]);
    const properties = Object.entries({ "client.secure": true, ...stores }).map(
      ([key, value]) => `zookeeper.${key}=${value}`,
    );
    writeFileSync(file, `\ufeff${properties.join("\r\n")}`);
    const [shell, status] = await Promise.all([
      zabra(["cli", "-server", fixture.secureAddress, "-client-configuration", file, "whoami"], {
        env: { CLIENT_JVMFLAGS: `-Xmx256m -Djava.security.auth.login.config=${jaas}` },
      }),
      zabra(["status", "--server", fixture.secureAddress], {
        env: { CLIENT_JVMFLAGS: properties.map((property) => `-D${property}`).join(" ") },
      }),
    ]);
    expect(shell.stdout.split("\n")).toEqual(expect.arrayContaining(["x509: CN=ann", "sasl: ann"]));
    expect(status.stdout).toMatch(/leader|follower/);
  });
}
