export interface PlantedFault {
  readonly name: string;
  readonly scenario?: string;
  /** Only the seeds that this divides can find it. */
  readonly step?: number;
  /** The rule of the checker that must object. */
  readonly rule: string;
  readonly edits: readonly (readonly [file: string, right: string | RegExp, wrong: string])[];
}
