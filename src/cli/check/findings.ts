/** Where `zabra check` puts what it learns. */
export interface Findings {
  fact(name: string, value: string | number): void;
  /** Worth knowing, but the server would start. */
  note(label: "Ignored" | "Warning", text: string): void;
  /** The server would not start, or should not. */
  obstacle(label: "Refused" | "Damage", text: string): void;
}
