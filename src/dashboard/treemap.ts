export interface Box {
  readonly left: number;
  readonly top: number;
  readonly width: number;
  readonly height: number;
}

/**
 * Shares out a box by weight, with one box for each weight, in their order. It cuts the list where the two parts weigh
 * most alike, and the box across its longer side, so that few boxes are slivers. Every weight is above zero.
 */
export function treemap(weights: readonly number[], box: Box): Box[] {
  if (weights.length <= 1) return weights.map(() => box);
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  let cut = 0;
  let before = 0;
  for (const weight of weights.slice(0, -1)) {
    if (cut > 0 && before + weight / 2 > total / 2) break;
    before += weight;
    cut++;
  }
  const [start, size] = box.width >= box.height ? (["left", "width"] as const) : (["top", "height"] as const);
  const share = (box[size] * before) / total;
  return [
    ...treemap(weights.slice(0, cut), { ...box, [size]: share }),
    ...treemap(weights.slice(cut), { ...box, [start]: box[start] + share, [size]: box[size] - share }),
  ];
}
