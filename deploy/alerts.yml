# Prometheus alert rules. They take each scrape job whose name starts with "zabra" for one ensemble.
# Each runbook_url is a place in the manual. Put the address of your copy in front of it.
groups:
  - name: zabra
    rules:
      - alert: ZabraServerDown
        expr: up{job=~"zabra.*"} == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          runbook_url: docs/recovery.md#a-member-is-down-or-slow

      # A ready member has a leader, which may be a ZooKeeper. Only a leader of either kind exports leader_uptime.
      - alert: ZabraNoLeader
        expr: sum by (job) (zabra_ready or 0 * up{job=~"zabra.*"}) == 0 unless on (job) leader_uptime
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} has no leader, so nothing can be written"
          runbook_url: docs/recovery.md#no-member-leads

      - alert: ZabraServerNotReady
        expr: zabra_ready == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} runs but is not part of a quorum"
          runbook_url: docs/recovery.md#a-member-is-down-or-slow

      - alert: ZabraNoSpareMember
        expr: zabra_spare == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} would lose its quorum with one more member"
          runbook_url: docs/recovery.md#a-member-is-down-or-slow

      # That is over a second's writes.
      - alert: ZabraFollowerLagging
        expr: zabra_lag_txns > ignoring (key) group_left rate(commit_count[2m]) + 100
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Server {{ $labels.key }} of {{ $labels.job }} logs writes over a second late"
          runbook_url: docs/recovery.md#a-member-is-down-or-slow

      - alert: ZabraFrequentElections
        expr: max by (job) (changes(zabra_epoch[15m])) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} keeps electing leaders; the dashboard has the causes"
          runbook_url: docs/operations.md#tune-failover

      - alert: ZabraSlowFsync
        expr: rate(fsynctime_sum{job=~"zabra.*"}[5m]) / rate(fsynctime_count{job=~"zabra.*"}[5m]) > 100
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "An fsync on {{ $labels.instance }} takes over 100 ms on average"
          runbook_url: docs/recovery.md#a-member-is-down-or-slow

      # A server removes old files to keep an eighth of its disk free, or 20 GiB if that is less.
      - alert: ZabraDiskFilling
        expr: zabra_disk_free_bytes / zabra_disk_size_bytes < 0.1 and zabra_disk_free_bytes < 16 * 1024 ^ 3
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has under 10% of its disk free, and stops when it is full"
          runbook_url: docs/recovery.md#a-member-is-down-or-slow

      # Without backup.dir, backups are taken to be daily from the first on.
      - alert: ZabraBackupOld
        expr: >
          min by (job) (zabra_backup_age_seconds)
          > (2 * max by (job) (zabra_backup_interval_seconds) or 26 * 3600 * group by (job) (zabra_ready))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} has no recent backup"
          runbook_url: docs/recovery.md#back-up

      # A client was dropped, or connections keep being refused, or requests are ten times the usual.
      - alert: ZabraClientFlood
        expr: >
          increase(zabra_floods_total[5m]) > 0
          or increase(connection_rejected{job=~"zabra.*"}[5m]) > 100
          or rate(packets_received{job=~"zabra.*"}[2m]) > 2000 + 10 * rate(packets_received[1h] offset 10m)
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "A client floods {{ $labels.instance }}; zabra top and the server's log name it"
          runbook_url: docs/recovery.md#find-the-cause-of-load

      # The count stays when a member has mended itself.
      - alert: ZabraDigestMismatch
        expr: digest_mismatches_count{job=~"zabra.*"} > 0 unless digest_mismatches_count == digest_mismatches_count offset 15m
        labels: { severity: critical }
        annotations:
          summary: "The tree on {{ $labels.instance }} has differed from its leader's; its log says whether it has resynced"
          runbook_url: docs/recovery.md#repair-a-member

      - alert: ZabraMemberCertificateExpiring
        expr: zabra_member_certificate_expiry_seconds - time() < 28 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.instance }} ends within four weeks; run zabra rotate certificates"
          runbook_url: docs/security.md#rotation

      - alert: ZabraAuthorityCertificateExpiring
        expr: zabra_authority_certificate_expiry_seconds - time() < 28 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The authority of {{ $labels.instance }} ends within four weeks; run zabra rotate authority"
          runbook_url: docs/security.md#rotation

      - alert: ZabraClientCertificateExpiring
        expr: zabra_client_certificate_expiry_seconds - time() < 28 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The certificate of a client of {{ $labels.instance }} ends within four weeks; the server's log names it"
          runbook_url: docs/security.md#rotation
