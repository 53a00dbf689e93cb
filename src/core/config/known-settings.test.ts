import { expect, test } from "vitest";
import { findSetting, GUIDE_NAMES, KNOWN_SETTINGS, nearestKey } from "./known-settings.ts";

test("no setting is hidden by another", () => {
  for (const setting of KNOWN_SETTINGS) expect(findSetting(setting.key.replace("*", "1"))).toBe(setting);
  for (const name of GUIDE_NAMES.keys()) expect(findSetting(name), name).toBeDefined();
});

test("a key in the wrong case leads to the right one", () => {
  for (const { key } of KNOWN_SETTINGS.filter(({ key }) => !key.endsWith("*"))) {
    expect(nearestKey(key.toUpperCase())).toBe(key);
  }
});
