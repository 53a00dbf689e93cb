{{- $name := include "zabra.name" . -}}
{{- if not .Values.secret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-keys
  # The clients' profiles depend on it, so it stays after an uninstall, as the volumes do.
  annotations: { helm.sh/resource-policy: keep }
data:
  {{- with lookup "v1" "Secret" .Release.Namespace (printf "%s-keys" $name) }}
  {{- toYaml .data | nindent 2 }}
  {{- else }}
  {{- $authority := genCA "Zabra authority" 3650 }}
  {{- $module := "org.apache.zookeeper.server.auth.DigestLoginModule required" }}
  {{- $password := randAlphaNum 48 }}
  authority.pem: {{ print $authority.Key $authority.Cert | b64enc }}
  jaas.conf: {{ printf "QuorumServer { %s user_member1=%q; };\nQuorumLearner { %s username=member1 password=%q; };\n" $module $password $module $password | b64enc }}
  {{- end }}
{{- end }}
{{- with .Values.tls.issuer }}
{{- $domain := printf "%s.svc.%s" $.Release.Namespace $.Values.clusterDomain }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
spec:
  secretName: {{ include "zabra.tlsSecret" $ }}
  issuerRef: {{ toJson . }}
  commonName: {{ $name }}
  subject: { organizationalUnits: [{{ quote $.Release.Namespace }}] }
  usages: [digital signature, key encipherment, server auth, client auth]
  dnsNames:
    - "*.{{ $name }}-members.{{ $domain }}"
    - {{ $name }}.{{ $domain }}
    - {{ $name }}.{{ $.Release.Namespace }}.svc
    - {{ $name }}.{{ $.Release.Namespace }}
    - {{ $name }}
{{- end }}
