import { constants, X509Certificate } from "node:crypto";
import { unwatchFile, watchFile } from "node:fs";
import { createSecureContext, type SecureContext } from "node:tls";
import { FatalError, messageOf, orFatal } from "../../base/assert.ts";
import type { Log } from "../../base/ports.ts";
import type { TlsSettings } from "../../core/config/security-settings.ts";
import { isExpired, tlsOptionsOf } from "../ports/stores.ts";
import { subjectOf } from "./subject.ts";

/** Files are polled, which also sees a directory swapped by its symbolic link, as Kubernetes does with secrets. */
const POLL_MS = 1000;

/** The start of the keys that name the stores. */
export type StorePrefix = "ssl" | "ssl.quorum" | "metricsProvider.ssl";

interface Stores {
  readonly context: SecureContext;
  /** This server's own. */
  readonly certificate: X509Certificate;
  readonly trusted: readonly X509Certificate[];
  /** The rest of its chain, and the trusted certificate at which that ends. */
  readonly authorities: readonly X509Certificate[];
}

/** The key and the trusted certificates of one kind of port, kept up with their files. */
export class TlsContext {
  stores: Stores;
  private readonly watched: ReadonlySet<string>;

  constructor(
    readonly settings: TlsSettings,
    private readonly prefix: StorePrefix,
    private readonly log: Log,
  ) {
    this.stores = this.load();
    const stores = settings.reload ? [settings.keyStore, settings.trustStore] : [];
    const files = stores.flatMap((store) => [store?.path, store?.passwordPath]);
    this.watched = new Set(files.filter((file) => file !== undefined));
    for (const file of this.watched) watchFile(file, { interval: POLL_MS, persistent: false }, this.reload);
  }

  /** For new connections. Those that stand keep what they began with. */
  get current(): SecureContext {
    return this.stores.context;
  }

  /** Throws a FatalError, and the old stores then stay in use. */
  readAgain(): void {
    this.stores = this.load();
  }

  close(): void {
    for (const file of this.watched) unwatchFile(file, this.reload);
  }

  private load(): Stores {
    const { settings, prefix } = this;
    const file = settings.keyStore?.path;
    if (file === undefined) throw new FatalError(`TLS is turned on, but ${prefix}.keyStore.location is not set`);
    const options = tlsOptionsOf(settings);
    const chain = String(options.cert)
      .split(/(?=-----BEGIN)/)
      .map((pem) => new X509Certificate(pem));
    const certificate = chain[0] as X509Certificate;
    const trusted = [options.ca ?? []].flat().map((pem) => new X509Certificate(pem));
    if (isExpired(certificate))
      this.log.warn("This server's certificate has expired", { file, validTo: certificate.validTo });
    // Java never looks at the dates of what it trusts, so ZooKeeper may have run for years with such a store.
    for (const expired of trusted.filter(isExpired)) {
      const fields = {
        setting: `${prefix}.trustStore.location`,
        subject: subjectOf(expired),
        validTo: expired.validTo,
      };
      this.log.warn("A trusted certificate has expired, and vouches for nobody", fields);
    }
    return orFatal(`${file} (${prefix}.keyStore.location): cannot be used`, () => {
      // Of an authority's old and renewed certificates, the later one counts.
      const [anchor] = trusted
        .filter((each) => each.ca && chain.at(-1)?.checkIssued(each) && chain.at(-1)?.verify(each.publicKey))
        .sort((a, b) => Date.parse(b.validTo) - Date.parse(a.validTo));
      const isAlone = anchor && chain.length === 1 && !certificate.checkIssued(certificate);
      const context = createSecureContext({
        // Without a trust store ZooKeeper takes no client's certificate, not even a public authority's.
        ...(prefix !== "ssl.quorum" && { ca: [] }),
        ...options,
        // OpenSSL sends a lone certificate's issuer too, but finds and verifies it anew in each handshake.
        ...(isAlone && { cert: `${certificate}${anchor}` }),
        // A resumed session would skip the check of a certificate that has expired since.
        secureOptions: constants.SSL_OP_NO_TICKET | constants.SSL_OP_NO_RENEGOTIATION,
        sessionIdContext: prefix,
      });
      return { context, certificate, trusted, authorities: [...chain.slice(1), ...(anchor ? [anchor] : [])] };
    });
  }

  private readonly reload = (): void => {
    try {
      this.readAgain();
      this.log.info("Reloaded the TLS stores", { settings: this.prefix });
    } catch (error) {
      this.log.warn("Could not reload the TLS stores; the old ones stay in use", { cause: messageOf(error) });
    }
  };
}
