/** What a pod decides in the moment between a change of `replicas` and its signal, which no real pod can be held in. */

import { expect, test, vi } from "vitest";
import { dataOnVolume } from "../../src/cli/pod/files.ts";
import { PodMember } from "../../src/cli/pod/member.ts";
import { placesUpTo } from "../../src/cli/pod/release.ts";

vi.mock("../../src/cli/pod/files.ts");

test.each([undefined, { members: undefined }])(
  "a scale to zero makes no ensemble of one, with the data %j",
  async (data) => {
    const release = { name: "zabra", namespace: "test", clusterDomain: "invalid" };
    vi.stubEnv("ZABRA_RELEASE", JSON.stringify(release));
    vi.mocked(dataOnVolume).mockReturnValue(data);
    const nobody = { find: async () => ({ found: [] }) };
    const pod = Object.assign(new PodMember("zabra-0", console), { finder: () => nobody });
    const places = placesUpTo(release, 1);
    const plan = (replicas) => Object.assign(pod, { wanted: { replicas, stopped: [] } }).planStart(places);
    expect(await plan(0)).toBe("its StatefulSet no longer asks for it");
    expect(await plan(1)).toEqual({ places });
  },
);
