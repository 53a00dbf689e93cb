import { VERSION, ZOOKEEPER_VERSION } from "../base/version.ts";
import { hex } from "../base/zxid.ts";
import type { WordCall } from "../server/connection.ts";
import type { Replica } from "../server/replica.ts";

const FULL_VERSION = `${ZOOKEEPER_VERSION}-zabra-${VERSION}`;
const NOT_SERVING = "This ZooKeeper instance is not currently serving requests\n";

const WORDS: Readonly<Record<string, (replica: Replica) => string>> = {
  ruok: () => "imok",
  isro: ({ mode }) => (mode === "looking" ? "null" : mode === "read-only" ? "ro" : "rw"),
  envi: () => `Environment:\nzookeeper.version=${FULL_VERSION}\n`,
  srvr({ mode, clients, tree }) {
    if (mode === "looking") return NOT_SERVING;
    const { received, sent, latencyMs } = clients.traffic;
    return [
      `Zookeeper version: ${FULL_VERSION}`,
      `Latency min/avg/max: ${Math.floor(latencyMs.min)}/${latencyMs.mean.toFixed(4)}/${Math.floor(latencyMs.max)}`,
      `Received: ${received}`,
      `Sent: ${sent}`,
      `Connections: ${clients.connections.size}`,
      `Outstanding: ${clients.throttle.outstanding}`,
      `Zxid: ${hex(tree.lastZxid)}`,
      `Mode: ${mode}`,
      `Node count: ${tree.nodeCount}\n`,
    ].join("\n");
  },
};

export function answerWord(replica: Replica, { word, stream, end }: WordCall): undefined {
  const allowed = replica.config.fourLetterWords;
  const isAllowed = allowed.has(word) || allowed.has("*");
  const answer = WORDS[word];
  const refusal = `${word} is not executed because it is not in the whitelist.\n`;
  if (answer) stream.write(Buffer.from(isAllowed ? answer(replica) : refusal));
  end();
}
