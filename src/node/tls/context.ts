import { constants, X509Certificate } from "node:crypto";
import { unwatchFile, watchFile } from "node:fs";
import { createSecureContext, type SecureContext } from "node:tls";
import { FatalError, messageOf } from "../../base/assert.ts";
import type { Log } from "../../base/ports.ts";
import type { TlsSettings } from "../../core/config/security-settings.ts";
import { tlsOptionsOf } from "./stores.ts";

/** Files are polled, which also sees a directory swapped by its symbolic link, as Kubernetes does with secrets. */
const POLL_MS = 1000;

/** The key and the trusted certificates of the client ports, or of the peer ports, kept up with their files. */
export class TlsContext {
  /** For new connections. Those that stand keep what they began with. */
  current: SecureContext;
  readonly settings: TlsSettings;
  private readonly prefix: "ssl" | "ssl.quorum";
  private readonly log: Log;
  private readonly watched: ReadonlySet<string>;

  constructor(settings: TlsSettings, prefix: "ssl" | "ssl.quorum", log: Log) {
    this.settings = settings;
    this.prefix = prefix;
    this.log = log;
    this.current = this.load();
    const stores = settings.reload ? [settings.keyStore, settings.trustStore] : [];
    const files = stores.flatMap((store) => [store?.path, store?.passwordPath]);
    this.watched = new Set(files.filter((file) => file !== undefined));
    for (const file of this.watched) watchFile(file, { interval: POLL_MS, persistent: false }, this.reload);
  }

  close(): void {
    for (const file of this.watched) unwatchFile(file, this.reload);
  }

  private load(): SecureContext {
    const { settings, prefix } = this;
    const file = settings.keyStore?.path;
    if (file === undefined) throw new FatalError(`TLS is turned on, but ${prefix}.keyStore.location is not set`);
    const options = tlsOptionsOf(settings);
    const { validTo } = new X509Certificate(String(options.cert));
    if (Date.parse(validTo) < Date.now()) this.log.warn("This server's certificate has expired", { file, validTo });
    try {
      return createSecureContext({
        // Without a trust store ZooKeeper takes no client's certificate, not even a public authority's.
        ...(prefix === "ssl" && { ca: [] }),
        ...options,
        // A resumed session would skip the check of a certificate that has expired since.
        secureOptions: constants.SSL_OP_NO_TICKET | constants.SSL_OP_NO_RENEGOTIATION,
        sessionIdContext: prefix,
      });
    } catch (error) {
      throw new FatalError(`${file} (${prefix}.keyStore.location): cannot be used: ${messageOf(error)}`);
    }
  }

  private readonly reload = (): void => {
    try {
      this.current = this.load();
      this.log.info("Reloaded the TLS stores", { settings: this.prefix });
    } catch (error) {
      this.log.warn("Could not reload the TLS stores; the old ones stay in use", { cause: messageOf(error) });
    }
  };
}
