/** ZooKeeper's rules for paths. */

export const QUOTA_ROOT = "/zookeeper/quota";
export const QUOTA_LIMITS = "zookeeper_limits";
export const QUOTA_STATS = "zookeeper_stats";

// Surrogates lie in the first high range, so every character past U+FFFF is refused too.
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is refused
const FORBIDDEN_CHARACTER = /[\u0000-\u001f\u007f-\u009f\ud800-\uf8ff\ufff0-\uffff]/;
const BAD_SEGMENT = /\/\.{0,2}(?:\/|$)/;

/** Why the path is not allowed, or undefined if it is. A sequential path is judged with its number in place. */
export function pathProblem(path: string, sequential = false): string | undefined {
  const whole = sequential ? `${path}1` : path;
  if (!whole.startsWith("/")) return "Path must start with / character";
  if (whole.length === 1) return undefined;
  if (whole.endsWith("/")) return "Path must not end with / character";
  if (BAD_SEGMENT.test(whole)) return 'Path must not have an empty, "." or ".." name';
  if (FORBIDDEN_CHARACTER.test(whole)) return "Path must not have a control or private-use character";
  return undefined;
}

export function parentOf(path: string): string {
  return path.slice(0, Math.max(1, path.lastIndexOf("/")));
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function childOf(parent: string, name: string): string {
  return parent === "/" ? `/${name}` : `${parent}/${name}`;
}
