import { FatalError, messageOf } from "../../base/assert.ts";
import { parentOf } from "../../protocol/paths.ts";
import { NOT_UTF8, utf8Line } from "../common/utf8.ts";
import { type ExportedNode, FORMAT, FORMAT_VERSION, LineError, nodeOf } from "./format.ts";

/** Room for 40 MiB of data in JSON's longest spelling. It keeps a file of another kind from filling the memory. */
const MAX_LINE_BYTES = 256 * 1024 * 1024;

/** Yields an export's nodes in batches, and throws at the first line that is wrong or missing. */
export async function* readExport(chunks: AsyncIterable<Buffer>, name: string): AsyncGenerator<ExportedNode[]> {
  const parser = new Parser();
  let unfinished = "";
  try {
    for await (const chunk of chunks) {
      const lines = chunk.toString("latin1").split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      yield lines.flatMap((line) => parser.take(line) ?? []);
      if (unfinished.length > MAX_LINE_BYTES) parser.refuseNext("it is too long for a line of an export");
    }
    parser.finish(unfinished);
  } catch (error) {
    const place = error instanceof LineError ? `${name}, line ${parser.line}` : `Cannot read ${name}`;
    throw new FatalError(`${place}: ${messageOf(error)}`);
  }
}

class Parser {
  line = 0;
  private expects: "header" | "nodes" | "nothing" = "header";
  private nodes = 0;
  /** The last node and its ancestors, which is all that the order needs to be checked. */
  private readonly ancestry: ExportedNode[] = [];

  take(bytes: string): ExportedNode | undefined {
    this.line++;
    const text = utf8Line(bytes);
    if (text === undefined) throw new LineError(NOT_UTF8);
    if (text.trim() === "") return undefined;
    if (this.expects === "nothing") throw new LineError("it comes after the end of the export");
    const fields = objectIn(text);
    if (!fields && text.includes("}\r{")) throw new LineError("its lines end in a bare CR, and must end in LF or CRLF");
    if (this.expects === "header") this.takeHeader(fields);
    else if (!fields) throw new LineError("it is damaged or cut off, for it is not a JSON object");
    else if (fields.end === true) this.takeEnd(fields.nodes);
    else return this.place(nodeOf(fields));
    return undefined;
  }

  finish(lastLine: string): void {
    this.take(lastLine);
    if (this.expects !== "nothing") throw new LineError("the export is cut off here, for its end line is missing");
  }

  refuseNext(cause: string): never {
    this.line++;
    throw new LineError(cause);
  }

  private takeHeader(fields: Record<string, unknown> | undefined): void {
    if (fields?.format !== FORMAT) throw new LineError("it is not the header of a file from `zabra export`, in UTF-8");
    if (fields.version !== FORMAT_VERSION)
      throw new LineError(`"version" must be the number ${FORMAT_VERSION}. A later format needs a later release`);
    this.expects = "nodes";
  }

  private takeEnd(count: unknown): void {
    if (count !== this.nodes) {
      throw new LineError(`the end line counts ${JSON.stringify(count)} nodes, but ${this.nodes} come before it`);
    }
    this.expects = "nothing";
  }

  private place(node: ExportedNode): ExportedNode {
    const { ancestry } = this;
    if (this.nodes++ > 0) {
      const depth = ancestry.findLastIndex(({ path }) => path === parentOf(node.path));
      if (depth < 0 || node.path === "/") throw new LineError(`${node.path} does not follow its parent`);
      if (ancestry[depth]?.kind === "ephemeral") throw new LineError(`the parent of ${node.path} is ephemeral`);
      const [sibling] = ancestry.splice(depth + 1);
      if (sibling && sibling.path >= node.path) throw new LineError(`${node.path} is repeated or out of order`);
    }
    ancestry.push(node);
    return node;
  }
}

function objectIn(text: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(text.trim());
    return typeof value === "object" && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}
