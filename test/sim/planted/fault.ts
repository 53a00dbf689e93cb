export interface PlantedFault {
  readonly name: string;
  readonly scenario?: string;
  /** The rule of the checker that must object. */
  readonly rule: string;
  readonly edits: readonly (readonly [file: string, right: string | RegExp, wrong: string])[];
}
