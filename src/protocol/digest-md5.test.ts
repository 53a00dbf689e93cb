import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { SimRandom } from "../../test/sim/random.ts";
import { DigestMd5Client, DigestMd5Server, QUORUM_URI, SaslError } from "./digest-md5.ts";

const EMPTY = Buffer.alloc(0);

function begin(user = "bob", password = "pw", known = [["bob", "pw"]], seed = 1) {
  const random = new SimRandom(seed);
  const server = new DigestMd5Server(new Map(known), random);
  const client = new DigestMd5Client(user, password, random);
  return { server, client, response: client.step(server.step(EMPTY)) };
}

describe("the example of RFC 2831", () => {
  const uri = "imap/elwood.innosoft.com";
  const nonceOf = (text) => ({ bytes: () => ({ toString: () => text }) });
  const proof = "rspauth=ea40f60335c427b5527b84dbabcdfffd";

  test("as the client", () => {
    const client = new DigestMd5Client("chris", "secret", nonceOf("OA6MHXh6VqTrRk"), uri);
    const challenge = 'realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth",algorithm=md5-sess,charset=utf-8';
    expect(String(client.step(Buffer.from(challenge)))).toContain("response=d388dad90d4bbd760a152321f2143af7");
    expect([client.step(Buffer.from(proof)), client.complete]).toEqual([undefined, true]);
  });

  test("as the server", () => {
    const server = new DigestMd5Server(new Map([["chris", "secret"]]), nonceOf("OA6MG9tEQGm2hh"), uri);
    server.step(EMPTY);
    const response = `charset=utf-8,username="chris",realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",nc=00000001,
      cnonce="OA6MHXh6VqTrRk",digest-uri="${uri}",response=d388dad90d4bbd760a152321f2143af7,qop=auth`;
    expect([String(server.step(Buffer.from(response))), server.user]).toEqual([proof, "chris"]);
  });
});

test("any user gets in with the right password, and not with another", () => {
  const text = fc.oneof(fc.string({ unit: "grapheme" }), fc.string({ unit: fc.constantFrom(...'é"\\,=: a') }));
  const property = fc.property(text, text, (user, password) => {
    const right = begin(user, password, [[user, password]]);
    right.client.step(right.server.step(right.response));
    expect([right.server.user, right.client.complete]).toEqual([user, true]);
    const wrong = begin(user, `${password}x`, [[user, password]]);
    expect(() => wrong.server.step(wrong.response)).toThrow("wrong password");
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("an unknown user has no password, not an empty one", () => {
  const { server, response } = begin("__proto__", "");
  expect(() => server.step(response)).toThrow("unknown user __proto__");
});

test("a response is good for one exchange and one service, and there is one try", () => {
  const { server, response } = begin();
  expect(() => server.step(begin("bob", "pw", [], 2).response)).toThrow("the nonce is not this server's");
  expect(() => server.step(response)).toThrow("already over");
  const peer = new DigestMd5Server(new Map([["bob", "pw"]]), new SimRandom(1), QUORUM_URI);
  peer.step(EMPTY);
  expect(() => peer.step(response)).toThrow(SaslError);
});

test("the client refuses a server that does not know the password", () => {
  const { client } = begin();
  expect(() => client.step(Buffer.from(`rspauth=${"0".repeat(32)}`))).toThrow("does not know the password");
  expect(client.complete).toBe(false);
});

test("a mutated response gives a clean error, or the same user", () => {
  const property = fc.property(fc.nat(260), fc.nat(10), fc.uint8Array({ maxLength: 4 }), (at, cut, bytes) => {
    const { server, response } = begin();
    try {
      server.step(Buffer.concat([response.subarray(0, at), bytes, response.subarray(at + cut)]));
    } catch (error) {
      return error instanceof SaslError && server.user === undefined;
    }
    return server.user === "bob";
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
  expect(() => begin().server.step(Buffer.alloc(4097, " "))).toThrow("over 4096 bytes");
});
