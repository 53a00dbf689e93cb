const decoder = new TextDecoder("utf-8", { fatal: true });

export const NOT_UTF8 = "it is not valid UTF-8. Save the file as UTF-8";

/** Decodes a line that was split off as Latin-1, which keeps each byte. Undefined if it is not UTF-8. */
export function utf8Line(latin1: string): string | undefined {
  try {
    return decoder.decode(Buffer.from(latin1, "latin1"));
  } catch {
    return undefined;
  }
}
