/** The gravest comes first. */
const KINDS = ["disk", "refused", "differs", "repair", "waiting"] as const;

export type TroubleKind = (typeof KINDS)[number];

/** Why a server is not doing its work, as a sentence for its operator. Each part of the replica reports its own kind. */
export class Health {
  private readonly sources = new Map<TroubleKind, () => string | undefined>();

  /** The gravest one that holds now. A repair is followed by whom it waits for. */
  get current(): string | undefined {
    const gravest = KINDS.find((kind) => this.of(kind) !== undefined);
    if (gravest === "repair") return `${this.of(gravest)} ${this.of("waiting") ?? ""}`.trimEnd();
    return gravest && this.of(gravest);
  }

  of(kind: TroubleKind): string | undefined {
    return this.sources.get(kind)?.();
  }

  /** `source` is asked whenever someone looks, so that no sentence outlives its cause. */
  watch(kind: TroubleKind, source: () => string | undefined): void {
    this.sources.set(kind, source);
  }
}
