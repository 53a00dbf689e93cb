{{- define "zabra.name" -}}
{{ .Values.name | default .Release.Name }}
{{- end }}

{{- define "zabra.members" -}}
{ app.kubernetes.io/name: zabra, app.kubernetes.io/instance: {{ .Release.Name | quote }}, app.kubernetes.io/component: member }
{{- end }}

{{- define "zabra.tlsSecret" -}}
{{ .Values.tls.secret | default (empty .Values.tls.issuer | ternary "" (printf "%s-tls" (include "zabra.name" .))) }}
{{- end }}

{{- /* The user is Bitnami's, so that a volume can go from one chart to the other. */}}
{{- define "zabra.pod" -}}
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 1001
  runAsGroup: 1001
  fsGroup: 1001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- /* `replicas` is not in here, or a change of it would restart every member. The kubelet would expand a `$`. */}}
{{- define "zabra.container" -}}
{{- $release := dict "name" (include "zabra.name" .) "namespace" .Release.Namespace -}}
image: {{ .Values.image | quote }}
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
env:
  - { name: ZABRA_RELEASE, value: {{ merge $release (pick .Values "clusterDomain" "plainClients" "settings") | toJson | replace "$" `\u0024` | quote }} }
  - { name: ZABRA_PROFILE, value: /conf/admin.cfg }
  - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
{{- end }}

{{- define "zabra.mounts" -}}
- { name: conf, mountPath: /conf }
- { name: tmp, mountPath: /tmp }
- { name: secret, mountPath: /secret, readOnly: true }
{{- if include "zabra.tlsSecret" . }}
- { name: tls, mountPath: /tls, readOnly: true }
{{- end }}
{{- end }}

{{- define "zabra.volumes" -}}
- { name: conf, emptyDir: { medium: Memory } }
- { name: tmp, emptyDir: {} }
- { name: secret, secret: { secretName: {{ .Values.secret | default (printf "%s-keys" (include "zabra.name" .)) | quote }} } }
{{- with include "zabra.tlsSecret" . }}
- { name: tls, secret: { secretName: {{ quote . }} } }
{{- end }}
{{- end }}

{{- define "zabra.claim" -}}
accessModes: [ReadWriteOnce]
resources: { requests: { storage: {{ quote .Values.storage.size }} } }
{{- with .Values.storage.className }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}

{{- define "zabra.backups" -}}
- { name: backups, persistentVolumeClaim: { claimName: {{ required "backup.claim must name a PersistentVolumeClaim" .Values.backup.claim | quote }} } }
{{- end }}
