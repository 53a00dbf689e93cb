/** What can break a line, turn it round or drive a terminal. */
export const UNSAFE_CHARACTER = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** The same value, in one line of JSON. `JSON.stringify` escapes only the controls below the blank. */
export function safeJson(json: string): string {
  return json.replace(UNSAFE_CHARACTER, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
