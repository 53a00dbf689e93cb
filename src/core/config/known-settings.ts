/** Every setting that ZooKeeper 3.9.5 documents or that people set, and what becomes of it here. */

export interface KnownSetting {
  /** As in zoo.cfg. A final `*` stands for any ending. */
  readonly key: string;
  readonly support: "honoured" | "without meaning" | "not supported";
  readonly note: string;
  /** ZooKeeper takes it from zoo.cfg alone, never from a -D flag. */
  readonly fileOnly?: boolean;
  /** A value that asks for nothing, and so passes without a word. */
  readonly harmless?: RegExp;
  /** Going on without it would weaken safety or security. */
  readonly stops?: boolean;
}

type Traits = Omit<KnownSetting, "key" | "support" | "note">;

function rows(support: KnownSetting["support"]) {
  return (keys: string, note = "", traits: Traits = {}): KnownSetting[] =>
    keys
      .trim()
      .split(/\s+/)
      .map((key) => ({ key, support, note, ...traits }));
}

const honoured = rows("honoured");
const meaningless = rows("without meaning");
const unsupported = rows("not supported");

/** Each `ssl.` key has a twin for the links between servers. */
function tls(names: string): string {
  return names.replace(/\S+/g, "ssl.$& ssl.quorum.$&");
}

const METRICS_TLS = `keyStore.location keyStore.password keyStore.passwordPath keyStore.type trustStore.location
  trustStore.password trustStore.passwordPath trustStore.type need.client.auth want.client.auth protocol
  enabledProtocols ciphersuites`;

const FILE_ONLY = { fileOnly: true };
const FALSE = /^false$/i;
const TRUE = /^true$/i;
const NOT_POSITIVE = /^(0|-\d+)$/;
const STOPS_UNLESS_FALSE = { stops: true, harmless: FALSE };

export const KNOWN_SETTINGS: readonly KnownSetting[] = [
  honoured(
    "clientPort clientPortAddress secureClientPort secureClientPortAddress clientPortListenBacklog",
    "",
    FILE_ONLY,
  ),
  honoured("dataDir dataLogDir", "", FILE_ONLY),
  honoured("tickTime initLimit syncLimit minSessionTimeout maxSessionTimeout", "", FILE_ONLY),
  honoured("server.* group.* weight.* version dynamicConfigFile", "", FILE_ONLY),
  honoured("standaloneEnabled reconfigEnabled quorumListenOnAllIPs", "", FILE_ONLY),
  honoured("peerType", "The role in the server's own `server.N` line wins", FILE_ONLY),
  honoured("electionAlg", "Only 3, as in ZooKeeper", FILE_ONLY),
  honoured("localSessionsEnabled localSessionsUpgradingEnabled maxClientCnxns", "", FILE_ONLY),
  honoured("autopurge.snapRetainCount autopurge.purgeInterval", "", FILE_ONLY),
  honoured("maxCnxns globalOutstandingLimit nio.sessionlessCnxnTimeout cnxTimeout leaderServes"),
  honoured("snapCount snapSizeLimitInKb preAllocSize fsync.warningthresholdms"),
  honoured("snapshot.compression.method snapshot.trust.empty digest.enabled datadir.autocreate db.autocreate"),
  honoured("forceSync", "`no` is honoured with a warning"),
  honoured("extendedTypesEnabled enforceQuota audit.enable 4lw.commands.whitelist"),
  honoured("jute.maxbuffer readonlymode.enabled", "Also in zoo.cfg, where ZooKeeper ignores it"),
  honoured(
    "znode.container.checkIntervalMs znode.container.maxPerMinute znode.container.maxNeverUsedIntervalMs",
    "Also in zoo.cfg, where ZooKeeper ignores it",
  ),
  honoured("skipACL superUser superUser.* ensembleAuthName X509AuthenticationProvider.superUser"),
  honoured(`DigestAuthenticationProvider.enabled DigestAuthenticationProvider.superDigest
    DigestAuthenticationProvider.digestAlg`),
  honoured("authProvider.*", "ZooKeeper's SASL, X509, IP, digest and ensemble providers. Any other stops the start"),
  honoured("sessionRequireClientSASLAuth enforce.auth.enabled enforce.auth.schemes allowSaslFailedClients"),
  honoured("java.security.auth.login.config", "DIGEST-MD5 or Kerberos"),
  honoured(`java.security.krb5.conf security.auth_to_local kerberos.removeHostFromPrincipal
    kerberos.removeRealmFromPrincipal kerberos.canonicalizeHostNames`),
  honoured("quorum.auth.kerberos.servicePrincipal", "", FILE_ONLY),
  honoured("java.security.krb5.realm java.security.krb5.kdc", "With Kerberos they stop the start: use krb5.conf"),
  honoured("sasl.serverconfig SASLAuthenticationProvider.superPassword letAnySaslUserDoX"),
  honoured(
    `quorum.auth.enableSasl quorum.auth.learnerRequireSasl quorum.auth.serverRequireSasl
    quorum.auth.learner.saslLoginContext quorum.auth.server.saslLoginContext`,
    "",
    FILE_ONLY,
  ),
  honoured("sslQuorum portUnification sslQuorumReloadCertFiles", "", FILE_ONLY),
  honoured("client.portUnification client.certReload"),
  honoured(tls("keyStore.location keyStore.password keyStore.passwordPath")),
  honoured(tls("trustStore.location trustStore.password trustStore.passwordPath")),
  honoured(tls("keyStore.type trustStore.type"), "JKS, PEM or PKCS12. BCFKS stops the start"),
  honoured(tls("protocol enabledProtocols"), "TLSv1.2 and TLSv1.3"),
  honoured(tls("ciphersuites clientAuth handshakeDetectionTimeoutMillis")),
  honoured(tls("hostnameVerification clientHostnameVerification allowReverseDnsLookup")),
  honoured("admin.enableServer admin.serverAddress admin.idleTimeout admin.commandURL"),
  honoured("admin.forceHttps admin.portUnification admin.needClientAuth", "With the stores of `ssl.quorum.*`"),
  honoured("admin.serverPort", "If it is not set and 8080 is busy, the server warns and serves"),
  honoured("metricsProvider.className", "The Prometheus provider. Another gets a warning", FILE_ONLY),
  honoured("metricsProvider.httpHost metricsProvider.httpPort", "", FILE_ONLY),
  honoured(
    `metricsProvider.httpsPort ${METRICS_TLS.replace(/\S+/g, "metricsProvider.ssl.$&")}`,
    "As in ZooKeeper 3.10",
    FILE_ONLY,
  ),
  honoured("metricsProvider.exportJvmInfo", "Exports Node's own figures", FILE_ONLY),
  honoured("clientHoldTime", "Zabra's own: ms that clients wait for a new leader. 0 closes them at once"),
  honoured("silenceLimitMs", "Zabra's own: how soon a silent Zabra member is given up. 0 leaves it to `syncLimit`"),
  honoured("pathsFromThisFile", "Zabra's own: relative paths start from the folder of zoo.cfg", FILE_ONLY),
  honoured("requireGrants", "Zabra's own: serves only operators and users with a grant"),
  honoured("backup.dir", "Zabra's own: the leader takes backups into this directory"),
  honoured("backup.intervalMinutes backup.keep", "Zabra's own: how often, 60, and how many are kept, 24"),
  honoured("sessionSecret", "Zabra's own: makes session passwords unguessable"),
  honoured("admin.treeBrowser", "Zabra's own: the dashboard's tree browser. On by default only on loopback"),
  honoured("admin.pathReports", "Zabra's own: true lets `dump` and the watch reports print protected paths"),

  meaningless(
    `serverCnxnFactory nio.numSelectorThreads nio.numWorkerThreads nio.directBufferBytes nio.shutdownTimeout
    netty.advancedFlowControl.enabled netty.server.earlyDropSecureConnectionHandshakes
    commitProcessor.numWorkerThreads commitProcessor.maxReadBatchSize commitProcessor.maxCommitBatchSize
    commitProcessor.shutdownTimeout request_throttler.shutdownTimeout quorum.cnxn.threads.size
    learner.closeSocketAsync leader.closeSocketAsync learner.asyncSending enableEagerACLCheck
    forward_learner_requests_to_commit_processor_disabled follower.skipLearnerRequestToNextProcessor
    metricsProvider.numWorkerThreads metricsProvider.maxQueueSize metricsProvider.workerShutdownTimeoutMs
    admin.httpVersion ${tls("sslProvider")}`,
    "Tunes Java's threads, queues and network libraries",
  ),
  meaningless(
    `maxResponseCacheSize maxGetChildrenResponseCacheSize watchManagerName watcherCleanThreadsNum watcherCleanThreshold
    watcherCleanIntervalInSeconds maxInProcessingDeadWatchers bitHashCacheSize intBufferStartingSizeBytes
    jute.maxbuffer.extrasize`,
    "Tunes Java's caches, buffers and watch tables",
  ),
  meaningless("flushDelay maxWriteQueuePollTime maxBatchSize", "Each fsync covers all that arrived during the last"),
  meaningless("commitLogCount snapshotSizeFactor", "Zabra has its own rule for choosing between DIFF and SNAP"),
  meaningless(
    `fastleader.minNotificationInterval fastleader.maxNotificationInterval leader.maxTimeToWaitForEpoch
    leaderConnectDelayDuringRetryMs connectToLearnerMasterLimit quorumCnxnTimeoutMs electionPortBindRetry
    observer.reconnectDelayMs observer.election.DelayMs`,
    "Tunes the retries of Java's election",
  ),
  meaningless("tcpKeepAlive clientTcpKeepAlive", "Heartbeats and session timeouts find dead connections"),
  meaningless(
    `jvm.pause.* jmx.* messageTracker.* pathStats.* leader.ackLoggingFrequency
    log.* root.logger console.threshold tracelog.* auditlog.*`,
    "Java's diagnostics and logging",
  ),
  meaningless(
    `clientCnxnSocket client.secure sasl.client sasl.client.* sasl.clientconfig server.principal server.realm
    request.timeout disableAutoWatchReset`,
    "A setting of the Java client",
  ),
  meaningless(
    "multiAddress.reachabilityCheckEnabled multiAddress.reachabilityCheckTimeoutMs observerMaster.sizeLimit",
    "Tunes a feature that is not supported",
  ),
  meaningless("admin.rateLimiterIntervalInMS", "Limits only the snapshot and restore commands"),
  meaningless("requireKerberosConfig", "Without a default realm, no principal passes the rule DEFAULT"),
  meaningless("jaasLoginRenew", "ZooKeeper does not read it either"),

  unsupported("multiAddress.enabled", "A member has one address", STOPS_UNLESS_FALSE),
  unsupported("observerMasterPort", "Observers follow the leader directly", { stops: true, harmless: NOT_POSITIVE }),
  unsupported("oraclePath", "A quorum is never decided by an oracle", { stops: true }),
  unsupported("emulate353TTLNodes", "TTL nodes of ZooKeeper 3.5.3 are not read", STOPS_UNLESS_FALSE),
  unsupported(
    `${tls("crl ocsp")} com.sun.net.ssl.checkRevocation com.sun.security.enableCRLDP`,
    "Certificates are not checked for revocation",
    STOPS_UNLESS_FALSE,
  ),
  unsupported(tls("context.supplier.class"), "Java classes cannot be loaded", { stops: true, harmless: /^$/ }),
  unsupported("ssl.authProvider", "Java classes cannot be loaded", { stops: true, harmless: /^(x509)?$/ }),
  unsupported("audit.impl.class", "Java classes cannot be loaded", {
    stops: true,
    harmless: /^org\.apache\.zookeeper\.audit\.(Slf4j|Log4j)AuditLogger$/,
  }),
  unsupported("fips-mode", "There is no FIPS mode", STOPS_UNLESS_FALSE),
  unsupported("javax.net.ssl.trustStore", "Set `ssl.trustStore.location` or `ssl.quorum.trustStore.location`"),
  unsupported("kinit", "A ticket cache is read anew for each login, and never renewed: use a keytab"),
  unsupported("admin.snapshot.enabled admin.restore.enabled", "Use `zabra backup` and `zabra restore`", {
    harmless: FALSE,
  }),
  unsupported("IPAuthenticationProvider.usexforwardedfor", "No admin command takes credentials", { harmless: FALSE }),
  unsupported("syncEnabled observer.syncEnabled", "Observers always keep a log and snapshots", { harmless: TRUE }),
  unsupported("closeSessionTxn.enabled serializeLastProcessedZxid.enabled", "The data format is not adjustable", {
    harmless: TRUE,
  }),
  unsupported("forceSnapshotSync", "The leader chooses how a member catches up", { harmless: FALSE }),
  unsupported("txnLogSizeLimitInKb", "A new log file starts with each snapshot", { harmless: NOT_POSITIVE }),
  unsupported("leader.maxConcurrentSnapSyncs leader.maxConcurrentDiffSyncs", "Members catch up at the same time"),
  unsupported(`connection_throttle_* netty.server.outstandingHandshake.limit`, "Use `maxCnxns` and `maxClientCnxns`", {
    harmless: /^(0|false)$/i,
  }),
  unsupported(
    `request_throttle_max_requests request_throttle_stall_time request_throttle_drop_stale request_stale_latency_check
    request_stale_connection_check throttled_op_wait_time largeRequestMaxBytes largeRequestThreshold`,
    "Requests wait under `globalOutstandingLimit`, and none is dropped",
    { harmless: /^(0|-1|false)$/i },
  ),
].flat();

/** Names that the administrator's guide gives to settings that ZooKeeper reads under another. */
export const GUIDE_NAMES: ReadonlyMap<string, string> = new Map([
  ["connectionMaxTokens", "connection_throttle_tokens"],
  ["connectionTokenFillTime", "connection_throttle_fill_time"],
  ["connectionTokenFillCount", "connection_throttle_fill_count"],
  ["connectionFreezeTime", "connection_throttle_freeze_time"],
  ["connectionDropIncrease", "connection_throttle_drop_increase"],
  ["connectionDropDecrease", "connection_throttle_drop_decrease"],
  ["connectionDecreaseRatio", "connection_throttle_decrease_ratio"],
  ["requestThrottleLimit", "request_throttle_max_requests"],
  ["requestThrottleStallTime", "request_throttle_stall_time"],
  ["requestThrottleDropStale", "request_throttle_drop_stale"],
  ["requestStaleLatencyCheck", "request_stale_latency_check"],
  ["requestStaleConnectionCheck", "request_stale_connection_check"],
  ["throttledOpWaitTime", "throttled_op_wait_time"],
  ["advancedFlowControlEnabled", "netty.advancedFlowControl.enabled"],
  ["outstandingHandshake.limit", "netty.server.outstandingHandshake.limit"],
  ["maxConcurrentSnapSyncs", "leader.maxConcurrentSnapSyncs"],
  ["maxConcurrentDiffSyncs", "leader.maxConcurrentDiffSyncs"],
  ["maxTimeToWaitForEpoch", "leader.maxTimeToWaitForEpoch"],
]);

/** As -D flags these have no `zookeeper.` in front. */
export const UNPREFIXED_FLAG = /^(jute\.maxbuffer$|readonlymode\.|znode\.container\.|fsync\.|javax?\.|com\.sun\.)/;

export function findSetting(key: string): KnownSetting | undefined {
  const name = GUIDE_NAMES.get(key) ?? key;
  return (
    KNOWN_SETTINGS.find((setting) => setting.key === name) ??
    KNOWN_SETTINGS.find((setting) => setting.key.endsWith("*") && name.startsWith(setting.key.slice(0, -1)))
  );
}

/** The known key that this one is probably a slip for. */
export function nearestKey(key: string): string | undefined {
  const typed = key.replace(/^zookeeper\./, "").toLowerCase();
  const ending = /\.(\w+)$/.exec(key)?.[1] ?? "N";
  let nearest: string | undefined;
  let least = Math.max(2, Math.floor(typed.length / 3)) + 1;
  for (const setting of KNOWN_SETTINGS) {
    const candidate = setting.key.replace("*", ending);
    if (setting.key.toLowerCase() === typed) return setting.key;
    if (Math.abs(candidate.length - typed.length) >= least) continue;
    const distance = editDistance(typed, candidate.toLowerCase());
    if (distance < least) [nearest, least] = [candidate, distance];
  }
  return nearest;
}

function editDistance(a: string, b: string): number {
  let above = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let row = 0; row < a.length; row++) {
    const current = [row + 1];
    for (let column = 0; column < b.length; column++) {
      const replace = (above[column] ?? 0) + (a[row] === b[column] ? 0 : 1);
      current.push(Math.min(replace, (above[column + 1] ?? 0) + 1, (current[column] ?? 0) + 1));
    }
    above = current;
  }
  return above[b.length] ?? 0;
}
