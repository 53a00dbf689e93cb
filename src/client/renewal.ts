import type { ConnectionOptions } from "node:tls";
import { messageOf } from "../base/assert.ts";
import { plainUpgrade, type Upgrade } from "../node/ports/network.ts";
import { SecureLinks } from "./tls.ts";
import type { SessionOptions } from "./types.ts";

/** The options that say who a client is. */
export interface Credentials extends Pick<SessionOptions, "sasl" | "auth"> {
  /** Options of `tls.connect`, such as `ca`, `cert` and `key`. `true` trusts Node's own authorities. */
  readonly tls?: boolean | ConnectionOptions;
}

/** Keeps a client's credentials current: `renew` is asked before each connection but the first. */
export class Renewal {
  private secure: SecureLinks | undefined;
  private isFresh = true;

  constructor(
    public current: Credentials,
    private readonly renew: (() => Promise<Credentials>) | undefined,
  ) {
    this.adopt(current);
  }

  /** If `renew` fails, so does this connection, and the client tries again as if the server were down. */
  readonly upgrade: Upgrade = (socket, done, dialled) => {
    const go = (): void => (this.secure?.upgrade ?? plainUpgrade)(socket, done, dialled);
    if (this.isFresh || !this.renew) go();
    else
      this.renew()
        .then((credentials) => this.adopt(credentials))
        .then(
          () => socket.destroyed || go(),
          (cause) => done(new Error(`the credentials could not be renewed: ${messageOf(cause)}`, { cause })),
        );
    this.isFresh = false;
  };

  readonly expired = (): string | undefined => this.secure?.expired();

  private adopt(credentials: Credentials): void {
    const { tls, sasl } = credentials;
    const auth = credentials.auth?.map((entry) => ({ ...entry, credential: Buffer.from(entry.credential) }));
    // A file that is half written must not make the client send its password in the clear.
    if (this.secure && !tls) throw new Error("they no longer ask for TLS");
    this.secure = tls ? new SecureLinks(tls === true ? {} : tls) : undefined;
    this.current = { tls, sasl, auth };
  }
}
