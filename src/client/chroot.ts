import { pathProblem } from "../protocol/paths.ts";
import { errorOf } from "./errors.ts";

/** Turns the caller's paths into the server's and back. */
export class Chroot {
  private readonly prefix: string;

  constructor(prefix: string) {
    this.prefix = prefix;
  }

  /** Throws BadArguments for a path that the server would refuse. */
  toServer(path: string, sequential = false): string {
    const reason = pathProblem(path, sequential);
    if (reason) throw errorOf("BadArguments", { path, reason });
    return path === "/" && !sequential ? this.prefix || path : this.prefix + path;
  }

  contains(serverPath: string): boolean {
    return serverPath === this.prefix || serverPath.startsWith(`${this.prefix}/`);
  }

  toClient(serverPath: string): string {
    return serverPath.slice(this.prefix.length) || "/";
  }
}
