# Prometheus alert rules. They take each scrape job whose name starts with "zabra" for one ensemble.
groups:
  - name: zabra
    rules:
      - alert: ZabraServerDown
        expr: up{job=~"zabra.*"} == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      # A ready member has a leader, which may be a ZooKeeper. Only a leader of either kind exports leader_uptime.
      - alert: ZabraNoLeader
        expr: sum by (job) (zabra_ready or 0 * up{job=~"zabra.*"}) == 0 unless on (job) leader_uptime
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} has no leader, so nothing can be written"

      - alert: ZabraServerNotReady
        expr: zabra_ready == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} runs but is not part of a quorum"

      - alert: ZabraFrequentElections
        expr: max by (job) (changes(zabra_epoch[15m])) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} keeps electing leaders; the dashboard has the causes"

      - alert: ZabraSlowFsync
        expr: rate(fsynctime_sum{job=~"zabra.*"}[5m]) / rate(fsynctime_count{job=~"zabra.*"}[5m]) > 100
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "An fsync on {{ $labels.instance }} takes over 100 ms on average"

      # A server removes old files to keep an eighth of its disk free, or 20 GiB if that is less.
      - alert: ZabraDiskFilling
        expr: zabra_disk_free_bytes / zabra_disk_size_bytes < 0.1 and zabra_disk_free_bytes < 16 * 1024 ^ 3
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has under 10% of its disk free, and stops when it is full"

      - alert: ZabraDigestMismatch
        expr: digest_mismatches_count{job=~"zabra.*"} > 0
        labels: { severity: critical }
        annotations:
          summary: "The tree on {{ $labels.instance }} differs from its leader's; see zabra repair"

      - alert: ZabraMemberCertificateExpiring
        expr: zabra_member_certificate_expiry_seconds - time() < 28 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.instance }} ends within four weeks; run zabra rotate certificates"

      - alert: ZabraAuthorityCertificateExpiring
        expr: zabra_authority_certificate_expiry_seconds - time() < 28 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The authority of {{ $labels.instance }} ends within four weeks; run zabra rotate authority"

      - alert: ZabraClientCertificateExpiring
        expr: zabra_client_certificate_expiry_seconds - time() < 28 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The certificate of a client of {{ $labels.instance }} ends within four weeks; the server's log names it"
