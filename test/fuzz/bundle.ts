/** Builds the fuzzer, with a copy of src/ that counts each branch that it takes. */

import { join } from "node:path";
import { build } from "rolldown";
import { parseAst } from "rolldown/parseAst";
import { CHECKOUT } from "../support/run.ts";

export type Edit = [file: string, right: string | RegExp, wrong: string];

/** A changed input would seldom get past a true checksum. */
const NO_CHECKSUMS: Edit[] = [
  ["base/adler32.ts", /(?<=export function adler32.*\{)/, "return 1;"],
  ["base/crc32.ts", /(?<=export function crc32.*\{)/, "return 0;"],
];

export async function bundle(file: string, planted: Edit[] = []) {
  let branches = 0;
  function instrument(code: string) {
    const insertions: [at: number, text: string][] = [];
    const visit = (node) => {
      if (typeof node !== "object" || node === null || node.type === "Literal") return;
      const isCase = node.type === "SwitchCase";
      const condition = node.type === "LogicalExpression" ? node.left : isCase ? undefined : node.test;
      const first = isCase ? node.consequent[0] : node.type?.includes("Function") && node.body?.body?.[0];
      if (first) insertions.push([first.start, `hits[${branches++}]++;`]);
      if (condition) insertions.push([condition.start, `hit(${branches++},${branches++},`], [condition.end, ")"]);
      Object.values(node).forEach(visit);
    };
    visit(parseAst(code, { lang: "ts" }));
    insertions.sort(([one], [other]) => one - other);
    const pieces = insertions.map(([at, text], index) => code.slice(insertions[index - 1]?.[0] ?? 0, at) + text);
    return pieces.join("") + code.slice(insertions.at(-1)?.[0] ?? 0);
  }

  function transform(code: string, path: string) {
    if (!path.startsWith(join(CHECKOUT, "src"))) return code;
    for (const [name, right, wrong] of [...NO_CHECKSUMS, ...planted].filter(([name]) => path.endsWith(name))) {
      const parts = code.split(right);
      if (parts.length !== 2) throw new Error(`${name} has ${parts.length - 1} places that read ${right}`);
      code = parts.join(wrong);
    }
    return instrument(code);
  }

  const intro = () =>
    `const hits = new Uint32Array(${branches}), hit = (yes, no, value) => (hits[value ? yes : no]++, value);`;
  await build({
    input: join(CHECKOUT, "test/fuzz/loop.ts"),
    platform: "node",
    external: /^[^./\0]/,
    logLevel: "silent",
    plugins: [{ name: "count-branches", transform }],
    output: { file, intro },
  });
}
