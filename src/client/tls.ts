import { isIP } from "node:net";
import {
  type ConnectionOptions,
  connect,
  createSecureContext,
  type PeerCertificate,
  type SecureContext,
} from "node:tls";
import { ownError, type Upgrade } from "../node/ports/network.ts";
import { SocketStream } from "../node/ports/socket-stream.ts";

/** Puts TLS on a client's connections. */
export class SecureLinks {
  private readonly secureContext: SecureContext;
  /** Of the client's own certificate, as it was last presented. */
  private validTo: string | undefined;

  constructor(private readonly options: ConnectionOptions) {
    // Made here, so that a bad key fails `connect` at once.
    this.secureContext = options.secureContext ?? createSecureContext(options);
  }

  readonly upgrade: Upgrade = (socket, done, dialled) => {
    const { options, secureContext } = this;
    const host = dialled?.host ?? "";
    const secure = connect({ servername: isIP(host) ? undefined : host, ...options, secureContext, host, socket });
    this.validTo = (secure.getCertificate() as PeerCertificate | null)?.valid_to;
    const fail = (error: Error) => done(ownError(error));
    secure.once("error", fail).once("secureConnect", () => done(SocketStream.over(secure.off("error", fail))));
  };

  readonly expired = (): string | undefined => {
    const { validTo } = this;
    return validTo && Date.parse(validTo) < Date.now() ? `the client's certificate expired on ${validTo}` : undefined;
  };
}
