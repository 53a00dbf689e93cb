/** What the commands that act as a client of an ensemble share. */

import { type Command, Option } from "commander";
import { FatalError, messageOf } from "../../base/assert.ts";
import type { Client } from "../../client/client.ts";
import { type ConnectOptions, connect } from "../../client/connect.ts";
import { parseConnectString } from "../../client/connect-string.ts";
import { ZooKeeperError } from "../../client/errors.ts";
import { readProfile } from "../../client/profile.ts";
import { clientSettings, profileOf } from "../shell/settings.ts";

export interface ClientOptions {
  readonly profile?: string;
  readonly auth?: string;
  readonly clientConfiguration?: string;
}

export function addProfileOption(command: Command): Command {
  return command.addOption(new Option("--profile <file>", "the servers and the credentials").env("ZABRA_PROFILE"));
}

/** A profile gives `--server` its default. */
export function addClientOptions(command: Command): Command {
  const auth = new Option("--auth <scheme:credential>", "an identity, such as digest:user:password");
  return addProfileOption(command)
    .hook("preAction", () => {
      const profile = profileOf(command.opts());
      const isNamed = command.getOptionValueSource("server") === "cli";
      if (profile && !isNamed) command.setOptionValueWithSource("server", readProfile(profile).servers, "implied");
    })
    .addOption(auth.env("ZABRA_AUTH"))
    .option("--client-configuration <file>", "TLS and SASL properties, as for `zabra cli`");
}

export function serversOf(connectString: string): ReturnType<typeof parseConnectString> {
  try {
    return parseConnectString(connectString);
  } catch (error) {
    throw new FatalError(messageOf(error));
  }
}

export async function connectOptionsOf(options: ClientOptions): Promise<ConnectOptions> {
  const { auth } = options;
  const [, scheme, credential = ""] = /^(\w+):(.*)$/s.exec(auth ?? "") ?? [];
  if (auth && !scheme) throw new FatalError("--auth must have the form digest:user:password");
  // The title takes the place of the arguments, which every user of the machine can read.
  if (auth) process.title = `zabra ${process.argv[2]}`;
  return {
    ...(await clientSettings(options.clientConfiguration, process.env, profileOf(options))),
    auth: scheme ? [{ scheme, credential }] : [],
  };
}

/** Opens a session that has seen every acknowledged write, and closes it afterwards. */
export async function withClient<T>(
  servers: string,
  options: ClientOptions,
  use: (zk: Client) => Promise<T>,
): Promise<T> {
  return withSession(servers, await connectOptionsOf(options), async (zk) => {
    await zk.sync();
    return use(zk);
  });
}

/** `failureOf` turns a server's refusal, or the want of a server, into the command's failure. */
export async function withSession<T>(
  servers: string,
  settings: ConnectOptions,
  use: (zk: Client) => Promise<T>,
  failureOf = (cause: ZooKeeperError): Error => new FatalError(cause.message, { cause }),
): Promise<T> {
  let zk: Client | undefined;
  try {
    zk = await connect(servers, settings);
    return await use(zk);
  } catch (error) {
    throw error instanceof ZooKeeperError ? failureOf(error) : error;
  } finally {
    await zk?.close();
  }
}
