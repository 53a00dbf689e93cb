import { expect, test } from "vitest";
import { createLog } from "./log.ts";

function capture(format, level) {
  const lines = [];
  return { lines, log: createLog(format, level, { write: (line) => lines.push(line) }) };
}

test("text is one readable line, from the chosen level up", () => {
  const { lines, log } = capture("text", "info");
  log.debug("Hidden");
  log.warn("Lost the leader", { leader: 2, cause: "closed by the other side" });
  expect(lines).toHaveLength(1);
  expect(lines[0]).toMatch(/^\d{4}-\S+Z WARN {2}Lost the leader leader=2 cause="closed by the other side"\n$/);
});

test("a client's text cannot forge a line or a field, or drive the terminal", () => {
  const { lines, log } = capture("text", "info");
  log.info("Refused a\nb\u001b[2J", { user: 'x" admin=true\r\n', path: "/\u009b\u202e" });
  expect(lines[0].slice(31)).toBe('Refused a\\u{a}b\\u{1b}[2J user="x\\" admin=true\\r\\n" path=/\\u{9b}\\u{202e}\n');
});

test("JSON is one object a line", () => {
  const { lines, log } = capture("json", "debug");
  log.debug("100% of %s\n", { id: 3, path: "/\u2028\u202e\u0085" });
  expect(lines[0]).toMatch(/^[ -~]+\n$/);
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { level: "debug", msg: "100% of %s\n", id: 3, path: "/\u2028\u202e\u0085" },
  ]);
});
