import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { findSetting, GUIDE_NAMES, KNOWN_SETTINGS, nearestKey } from "./known-settings.ts";

const PAGE = fileURLToPath(new URL("../../../docs/compatibility.md", import.meta.url));

function statusOf({ support, stops }) {
  return support === "not supported" ? `${support}: ${stops ? "stops the start" : "warns"}` : support;
}

function row(setting) {
  const names = [...GUIDE_NAMES.keys()].filter((name) => findSetting(name) === setting).map((name) => `\`${name}\``);
  const key = `\`${setting.key}\`${names.length > 0 ? ` (${names.join(", ")})` : ""}`;
  return `| ${key} | ${statusOf(setting)} | ${setting.fileOnly ? "file" : "file, -D"} | ${setting.note} |`;
}

test("docs/compatibility.md ends with the parser's table (vitest -u rewrites it)", async () => {
  const header = "| Setting | Status | Read from | Note |\n| --- | --- | --- | --- |\n";
  const [prose] = readFileSync(PAGE, "utf8").split(header);
  await expect(`${prose}${header}${KNOWN_SETTINGS.map(row).join("\n")}\n`).toMatchFileSnapshot(PAGE);
});

test("no setting is hidden by another", () => {
  for (const setting of KNOWN_SETTINGS) expect(findSetting(setting.key.replace("*", "1"))).toBe(setting);
  for (const name of GUIDE_NAMES.keys()) expect(findSetting(name), name).toBeDefined();
});

test("a key in the wrong case leads to the right one", () => {
  for (const { key } of KNOWN_SETTINGS.filter(({ key }) => !key.endsWith("*"))) {
    expect(nearestKey(key.toUpperCase())).toBe(key);
  }
});
