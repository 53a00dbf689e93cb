import type { Address } from "../base/ports.ts";
import { pathProblem } from "../protocol/paths.ts";
import { errorOf } from "./errors.ts";

const DEFAULT_PORT = 2181;
const HOST_AND_PORT = /^(?:\[([^\]]+)\]|([^\s:[\]]+))(?::(\d{1,5}))?$/;

/** Reads `host:port,host:port/chroot`. The chroot is "" when there is none. */
export function parseConnectString(text: string): { addresses: Address[]; chroot: string } {
  const refuse = (problem: string) => errorOf("BadArguments", { reason: `connect string "${text}": ${problem}` });
  const slash = text.indexOf("/");
  const chroot = slash < 0 ? "/" : text.slice(slash).trim();
  const hosts = (slash < 0 ? text : text.slice(0, slash)).split(",").map((host) => host.trim());
  const addresses = hosts.filter(Boolean).map((host) => {
    const [, ipv6, name = ipv6, port = DEFAULT_PORT] = HOST_AND_PORT.exec(host) ?? [];
    if (name === undefined || +port < 1 || +port > 65535) throw refuse(`"${host}" is not host:port or [IPv6]:port`);
    return { host: name, port: +port };
  });
  if (addresses.length === 0) throw refuse("it names no server");
  if (chroot.includes(",")) {
    const servers = text.split(",").map((server) => server.replace(/\/.*/s, "").trim());
    throw refuse(`the chroot goes once, after the last server, as in "${servers.join()}${chroot.split(",")[0]}"`);
  }
  const problem = pathProblem(chroot);
  if (problem) throw refuse(problem);
  return { addresses, chroot: chroot === "/" ? "" : chroot };
}

export function addressText({ host, port }: Address): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}
