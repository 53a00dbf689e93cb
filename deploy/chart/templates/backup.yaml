{{- if .Values.backup.schedule }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "zabra.name" . }}-backup
spec:
  schedule: {{ quote .Values.backup.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # A job that hangs would hold up all later ones.
      activeDeadlineSeconds: 3600
      template:
        spec:
          {{- include "zabra.pod" . | nindent 10 }}
          automountServiceAccountToken: false
          restartPolicy: Never
          initContainers:
            - name: profile
              command: [zabra, pod, profile]
              {{- include "zabra.container" . | nindent 14 }}
              volumeMounts:
                {{- include "zabra.mounts" . | nindent 16 }}
          containers:
            - name: backup
              command: [zabra, backup, /backups, --keep, {{ quote .Values.backup.keep }}]
              {{- include "zabra.container" . | nindent 14 }}
              volumeMounts:
                - { name: backups, mountPath: /backups }
                {{- include "zabra.mounts" . | nindent 16 }}
          volumes:
            {{- include "zabra.backups" . | nindent 12 }}
            {{- include "zabra.volumes" . | nindent 12 }}
{{- end }}
