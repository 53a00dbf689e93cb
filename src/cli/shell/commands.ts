import { VERSION, ZOOKEEPER_VERSION } from "../../base/version.ts";
import { ACL_COMMANDS } from "./acl-commands.ts";
import type { Commands, ShellCommand } from "./command.ts";
import { CONFIG_COMMANDS } from "./config-commands.ts";
import { NODE_COMMANDS } from "./node-commands.ts";
import { QUOTA_COMMANDS } from "./quota-commands.ts";
import { SUBTREE_COMMANDS } from "./subtree-commands.ts";
import { WATCH_COMMANDS } from "./watch-commands.ts";
import { CommandError, integerOf, splitWords } from "./words.ts";

const HISTORY_SHOWN = 11;

/** Commands of older zkCli releases, which many guides still show. */
const SUCCESSORS: ReadonlyMap<string, string> = new Map([
  ["rmr", "deleteall"],
  ["ls2", "ls -s"],
]);

/** These need no session. */
export const SHELL_COMMANDS: Commands = {
  help: {
    usage: "[command]",
    summary: "List the commands, or explain one",
    operands: [0, 1],
    async run({ operands: [name] }) {
      const text = name === undefined ? usageText() : `${usageOf(name)}\n${commandNamed(name).summary}`;
      return { text, json: { help: text } };
    },
  },
  connect: {
    usage: "host:port",
    summary: "Close the session and open another",
    operands: [0, 1],
    async run({ shell, operands: [servers] }) {
      await shell.connect(servers);
    },
  },
  close: {
    usage: "",
    summary: "Close the session",
    operands: [0, 0],
    async run({ shell }) {
      await shell.close();
    },
  },
  quit: {
    usage: "",
    summary: "Close the session and leave",
    operands: [0, 0],
    async run({ shell }) {
      shell.finished = true;
    },
  },
  history: {
    usage: "",
    summary: "List the last commands",
    operands: [0, 0],
    async run({ shell }) {
      const lines = shell.history.map((line, index) => `${index} - ${line}`).slice(-HISTORY_SHOWN);
      return { text: lines.join("\n"), json: { history: lines } };
    },
  },
  redo: {
    usage: "cmdno",
    summary: "Run a command of the history again",
    async run({ shell, operands: [number], execute }) {
      const line = shell.history.slice(0, -1)[integerOf(number, "cmdno") ?? -1];
      if (line === undefined) throw new CommandError("Command index out of range");
      if (/^\W?redo\b/.test(line)) throw new CommandError("No redoing redos");
      shell.history[shell.history.length - 1] = line;
      return await execute(splitWords(line));
    },
  },
  printwatches: {
    usage: "on|off",
    summary: "Show or hide the events of -w and addWatch",
    operands: [0, 1],
    async run({ shell, operands: [choice] }) {
      if (choice !== undefined) shell.printsWatches = choice === "on";
      const text = choice === undefined ? `printwatches is ${shell.printsWatches ? "on" : "off"}` : undefined;
      return { text, json: { printwatches: shell.printsWatches } };
    },
  },
  version: {
    usage: "",
    summary: "Print this shell's version",
    operands: [0, 0],
    async run() {
      return { text: `ZooKeeper CLI version: ${ZOOKEEPER_VERSION}-zabra-${VERSION}`, json: { version: VERSION } };
    },
  },
};

const ALL = {
  ...NODE_COMMANDS,
  ...SUBTREE_COMMANDS,
  ...ACL_COMMANDS,
  ...QUOTA_COMMANDS,
  ...CONFIG_COMMANDS,
  ...WATCH_COMMANDS,
  ...SHELL_COMMANDS,
};

export const COMMAND_NAMES: readonly string[] = Object.keys(ALL).sort();

export function commandNamed(name: string): ShellCommand {
  const command = Object.hasOwn(ALL, name) && ALL[name];
  if (command) return command;
  const successor = SUCCESSORS.get(name);
  const advice = successor ? `Use ${successor}.` : "Type help for the list.";
  throw new CommandError(`Command not found: ${name}. ${advice}`, 127);
}

export function usageOf(name: string): string {
  return `${name} ${commandNamed(name).usage}`.trimEnd();
}

export function usageText(): string {
  return COMMAND_NAMES.map((name) => `\t${usageOf(name)}`).join("\n");
}
