import { pathProblem } from "../protocol/paths.ts";
import { type ErrorCode, errorOf } from "./errors.ts";

/** Turns the caller's paths into the server's and back. */
export class Chroot {
  constructor(private readonly prefix: string) {}

  /** Throws BadArguments for a path that the server would refuse. */
  toServer(path: string, sequential = false): string {
    const reason = pathProblem(path, sequential);
    if (reason) throw errorOf("BadArguments", { path, reason });
    return path === "/" && !sequential ? this.prefix || path : this.prefix + path;
  }

  /** The reason for an error, where the usual one would mislead. A server does not say which node is missing. */
  explain(code: ErrorCode): string | undefined {
    if (code !== "NoNode" || !this.prefix) return undefined;
    return `the node, the parent it needs or the chroot ${this.prefix} does not exist`;
  }

  contains(serverPath: string): boolean {
    return serverPath === this.prefix || serverPath.startsWith(`${this.prefix}/`);
  }

  toClient(serverPath: string): string {
    return serverPath.slice(this.prefix.length) || "/";
  }
}
