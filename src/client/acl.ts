import { createHash } from "node:crypto";
import { Permission } from "../protocol/codes.ts";
import type { Acl } from "../protocol/records.ts";

/** ACL entries for the common cases. `perms` is a sum of `Permission` bits. */
export const acl = {
  anyone: (perms: number = Permission.all): Acl => ({ scheme: "world", id: "anyone", perms }),
  /** Whoever the creating client is authenticated as. */
  creator: (perms: number = Permission.all): Acl => ({ scheme: "auth", id: "", perms }),
  digest: (user: string, password: string, perms: number = Permission.all): Acl => ({
    scheme: "digest",
    id: `${user}:${createHash("sha1").update(`${user}:${password}`).digest("base64")}`,
    perms,
  }),
};
