/** The gravest comes first. */
const KINDS = ["disk", "refused", "differs", "repair", "waiting"] as const;

export type TroubleKind = (typeof KINDS)[number];

/** Why a server is not doing its work, as a sentence for its operator. Each part of the replica reports its own kind. */
export class Troubles {
  private readonly sources = new Map<TroubleKind, () => string | undefined>();

  /** The gravest one that holds now. */
  get current(): string | undefined {
    return KINDS.map((kind) => this.sources.get(kind)?.()).find((sentence) => sentence !== undefined);
  }

  /** `source` is asked whenever someone looks, so that no sentence outlives its cause. */
  watch(kind: TroubleKind, source: () => string | undefined): void {
    this.sources.set(kind, source);
  }
}
