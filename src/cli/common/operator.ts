/** How an operator's command reaches a member: by a zoo.cfg on its host, or over the network. */

import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import type { ConnectOptions } from "../../client/connect.ts";
import { loadHostConfig } from "../../node/config-scripts.ts";
import type { ControlTarget } from "../../node/control-socket.ts";
import { serves } from "../../node/survey.ts";
import { type Found, MemberFinder } from "../ensemble/members.ts";
import { addClientOptions, type ClientOptions, connectOptionsOf, serversOf } from "./remote.ts";

export interface OperatorOptions extends ClientOptions {
  readonly server?: string;
}

export function addOperatorOptions(command: Command): Command {
  return addClientOptions(command.option("--server <host:port,...>", "ask these members, in place of the profile's"));
}

/** For a command whose arguments are `[zoo.cfg] <what>`, which commander would take for the first alone. */
export function addConfigAnd(command: Command, what: string, about: string): Command {
  return addOperatorOptions(command)
    .usage(`[options] [zoo.cfg] <${what}>`)
    .argument("[zoo.cfg]", "the config of a member on this host, in place of an operator's profile")
    .argument(`[${what}]`, about);
}

/** The arguments of such a command. */
export function configAnd(command: Command): [configFile: string | undefined, last: string] {
  const [first, second] = command.args;
  if (first === undefined)
    command.error(`error: missing required argument '${command.registeredArguments[1]?.name()}'`);
  return second === undefined ? [undefined, first] : [first, second];
}

/** The members that `--server` or the profile leads to. Those of a profile may have left the ensemble since. */
export async function finderOf(command: Command, usualServer?: string): Promise<MemberFinder> {
  const { server = usualServer, ...options } = command.opts<OperatorOptions>();
  if (server === undefined) throw new FatalError("Give an operator's profile with --profile or ZABRA_PROFILE");
  const mayHaveLeft = command.getOptionValueSource("server") === "implied";
  return new MemberFinder(serversOf(server).addresses, await connectOptionsOf(options), mayHaveLeft);
}

/** The member of a zoo.cfg, or else one that the network leads to. */
export async function oneMember(configFile: string | undefined, command: Command): Promise<ControlTarget> {
  return configFile === undefined ? (await runningMembers(command))[0] : loadHostConfig(configFile).config.dataDir;
}

/** Those that were named come first, unless they do not serve. */
export async function runningMembers(command: Command): Promise<[ControlTarget, ...ControlTarget[]]> {
  if (command.opts<OperatorOptions>().server === undefined)
    throw new FatalError("Give the zoo.cfg of a member on this host first, or an operator's profile with --profile");
  const finder = await finderOf(command);
  const { found } = await finder.find();
  const running = found.filter(({ status }) => status.role !== "down");
  const [first, ...rest] = running.toSorted((a, b) => Number(serves(b.status)) - Number(serves(a.status)));
  if (!first) throw nobodyAnswers(found);
  return [targetOf(first, finder.options), ...rest.map((member) => targetOf(member, finder.options))];
}

export function targetOf({ address }: Found, { tls }: ConnectOptions): ControlTarget {
  if (typeof tls !== "object") throw new FatalError("Over the network, this takes TLS and an operator's certificate");
  return { address, tls };
}

export function nobodyAnswers(found: readonly Found[]): FatalError {
  return new FatalError(
    `No member answers. ${found.map(({ status }) => `${status.server}: ${status.note}`).join("; ")}`,
  );
}
