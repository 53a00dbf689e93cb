import { expect, test } from "vitest";
import { EventStream, MAX_UNREAD_EVENTS } from "./event-stream.ts";

test("a reader that falls too far behind is told so, in place of its backlog", async () => {
  const events = new EventStream<number | string>("resync", () => {});
  for (let event = 0; event <= MAX_UNREAD_EVENTS; event++) events.push(event);
  events.end();
  const read = [];
  for await (const event of events) read.push(event);
  expect(read).toEqual(["resync", MAX_UNREAD_EVENTS]);
});
