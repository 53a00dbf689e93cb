/** A page for the tests of the file that imports this. A test fails if the page breaks the dashboard's rules. */

import type { Browser, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, beforeEach, expect } from "vitest";
import { Permission } from "../../src/protocol/codes.ts";
import type { TestServer } from "../support/servers.ts";
import { launchChromium, originOf } from "./chromium.ts";

export const EPHEMERAL = 1;
export const EPHEMERAL_SEQUENTIAL = 3;
export const MARKUP = "<img src=x onerror=alert(1)>";
export const ALICE_ONLY = [{ perms: Permission.all, scheme: "digest", id: "alice:V28q/NynI4JI3Rk54h0r8O5kMug=" }];
export const PATIENTLY = { timeout: 30_000 };

export let page: Page;
let browser: Browser;
let base = "";
/** The page that is being left polls its own server until the next has loaded. */
let leftBase: string | undefined;
const faults: string[] = [];

beforeAll(async () => {
  browser = await launchChromium();
  page = await (await browser.newContext()).newPage();
  page.on("dialog", (dialog) => void faults.push(`a dialog: ${dialog.message()}`));
  page.on("pageerror", (error) => void faults.push(error.message));
  page.on("console", (line) => void (/Content Security|Trusted/.test(line.text()) && faults.push(line.text())));
  page.on("request", (request) => {
    const isOwn = [base, leftBase ?? base].some((each) => request.url().startsWith(each));
    if (!isOwn || (request.method() !== "GET" && request.url() !== `${base}dashboard/act`)) faults.push(request.url());
  });
});
afterAll(() => browser?.close());

beforeEach(() => page.setViewportSize({ width: 1280, height: 720 }));
afterEach(async () => {
  await page.mouse.move(0, 0);
  await page.goto("about:blank");
  expect(faults.splice(0)).toEqual([]);
});

/** Opens a view of a server's dashboard, or of the one at an address. The page may ask for nothing outside it. */
export function open(at: TestServer | string, place: Record<string, string> = {}) {
  leftBase = base || undefined;
  base = typeof at === "string" ? at : originOf(at);
  return page.goto(`${base}#${new URLSearchParams(place)}`).finally(() => (leftBase = undefined));
}

/** Opens what `zabra dashboard` gives to a browser. Returns the address at which the page then is. */
export async function enter(file: string, origin: string) {
  [leftBase, base] = [file, origin];
  await page.goto(file, { waitUntil: "commit" });
  await page.waitForSelector("#status");
  base = page.url();
  return base;
}

export const openNode = (at: TestServer | string, path: string) => open(at, { view: "tree", path });

/** The texts of all that match, joined by commas, with each run of blanks as one. */
export async function texts(selector: string) {
  return String((await page.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim()));
}

export const textOf = (selector: string) => expect.poll(() => texts(selector), PATIENTLY);
export const link = (name: string | RegExp) => page.getByRole("link", { name, exact: true });
export const memberRow = ({ id }: { id: number }) => textOf(`#members tbody tr:nth-child(${id})`);

/** Resolves once the page has had time to draw an answer that was asked for after now. */
export async function nextAnswer(route: string) {
  for (let answers = 0; answers < 2; answers++) await page.waitForRequest(new RegExp(`/api/${route}\\?`));
}

/** Nothing needs scrolling sideways, and nothing sticks out of its cell. */
export function overflowing() {
  return page.evaluate(() =>
    [document.documentElement, ...document.querySelectorAll("section, td, dd")]
      .filter((element) => element.scrollWidth > element.clientWidth + 1)
      .map((element) => `${element.tagName}: ${element.textContent.slice(0, 40)}`),
  );
}
