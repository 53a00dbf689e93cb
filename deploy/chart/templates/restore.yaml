{{- /* Hooks run only at the install, so a member that loses its volume later never goes back to the backup. */}}
{{- with .Values.backup.restore }}
{{- $name := include "zabra.name" $ }}
{{- $file := eq . "newest" | ternary "/backups" (printf "/backups/%s" .) }}
{{- /* A tool that only renders the chart sees no claim. It would run the hooks again, on the live data. */}}
{{- if and $.Release.IsInstall (not (lookup "v1" "PersistentVolumeClaim" $.Release.Namespace ($.Values.backup.claim | default "none"))) }}
{{- fail "backup.restore works only in helm install, and backup.claim must name a claim that exists" }}
{{- end }}
{{- /* An upgrade of a failed install would skip the hooks, and start an empty ensemble. */}}
{{- if and $.Release.IsUpgrade (lookup "batch/v1" "Job" $.Release.Namespace (printf "%s-restore" $name)) }}
{{- fail (printf "The job %s-restore did not finish in the install. Uninstall, delete the claim data-%s-0, and install again" $name $name) }}
{{- end }}
{{- range until 9 }}
{{- if and $.Release.IsInstall (lookup "v1" "PersistentVolumeClaim" $.Release.Namespace (printf "data-%s-%d" $name .)) }}
{{- fail (printf "backup.restore is for a release with no volumes, but data-%s-%d exists" $name .) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-{{ $name }}-0
  labels: {{ include "zabra.members" $ }}
  # Without a policy, Helm would first delete a claim of this name.
  annotations: { helm.sh/hook: pre-install, helm.sh/hook-weight: "-1", helm.sh/hook-delete-policy: hook-failed }
spec:
  {{- include "zabra.claim" $ | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-restore
  annotations: { helm.sh/hook: pre-install, helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded" }
spec:
  backoffLimit: 0
  template:
    spec:
      {{- include "zabra.pod" $ | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: Never
      initContainers:
        - name: config
          command: [zabra, pod, config, {{ quote $.Values.replicas }}]
          {{- include "zabra.container" $ | nindent 10 }}
          volumeMounts: &mounts
            - { name: conf, mountPath: /conf }
            - { name: data, mountPath: /volume }
            - { name: backups, mountPath: /backups, readOnly: true }
      containers:
        - name: restore
          command: [zabra, restore, {{ quote $file }}, /conf/zoo.cfg]
          {{- include "zabra.container" $ | nindent 10 }}
          volumeMounts: *mounts
      volumes:
        - { name: conf, emptyDir: {} }
        - { name: data, persistentVolumeClaim: { claimName: data-{{ $name }}-0 } }
        {{- include "zabra.backups" $ | nindent 8 }}
{{- end }}
