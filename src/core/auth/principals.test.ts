import { expect, test } from "vitest";
import { FatalError } from "../../base/assert.ts";
import { SaslError } from "../../protocol/digest-md5.ts";
import { defaultSecurity } from "../config/read-security.ts";
import { checkMember, idMapper } from "./principals.ts";

const mapper = (nameRules: string) => idMapper({ ...defaultSecurity().kerberos, nameRules }, "Z.TEST");

test.each([
  ["DEFAULT", "app/host@Z.TEST", "app/host@Z.TEST"],
  ["RULE:[1:$1@$0](.*@AD\\.CORP)s/@.*//DEFAULT", "bob@AD.CORP", "bob@AD.CORP"],
  ["RULE:[2:$1-$2](a\\-b)s/\\Q-\\E/\\$/ DEFAULT", "a/b@Z.TEST", "a$b/b@Z.TEST"],
  ["RULE:[1:$1](a|ab)s/[ab]/$0$0/g", "ab@X", "aabb@X"],
  ["RULE:[1:$1](\\Qa.b)s/\\./_/", "a.b@X", "a_b@X"],
  ["RULE:[1:$1](b)s/.*/wrong/ RULE:[2:wrong] DEFAULT", "bob@Z.TEST", "bob@Z.TEST"],
])("%s gives %s the id %s", (rules, principal, id) => expect(mapper(rules)(principal)).toBe(id));

test.each([
  ["DEFAULT", "bob@OTHER.TEST"],
  ["DEFAULT", "a/b/c@Z.TEST"],
  ["DEFAULT", "a\\/b@Z.TEST"],
  ["RULE:[1:$1@$0] DEFAULT", "bob@Z.TEST"],
  ["RULE:[1:$1]s/.*//", "bob@Z.TEST"],
])("%s gives %s no id", (rules, principal) => expect(() => mapper(rules)(principal)).toThrow(SaslError));

test.each(["default", "RULE:[1:$2]", "RULE:[1:$]", "RULE:[1:$1](a++)", "RULE:[1:$1](\\Aa)", "DEFAULT,DEFAULT"])(
  "the rules %s stop the start",
  (rules) => expect(() => mapper(rules)).toThrow(FatalError),
);

test("a member names a host of the ensemble, and acts as itself", () => {
  const hosts = ["zk1", "ZK2"];
  checkMember("any/zk1@R", "", hosts);
  checkMember("any/zk2@R", "any/zk2@R", hosts);
  for (const principal of ["zk1@R", "any/zk3@R", "any/ZK1@R", "any\\/zk1@R", "any/zk1/more@R"]) {
    expect(() => checkMember(principal, "", hosts)).toThrow(SaslError);
  }
  expect(() => checkMember("any/zk1@R", "any/zk2@R", hosts)).toThrow("act as someone else");
});
