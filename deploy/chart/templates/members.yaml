{{- $name := include "zabra.name" . -}}
{{- /* ZooKeeper's data does not say who its members were, and too few of them may lack acknowledged writes. */ -}}
{{- $surplus := printf "data-%s-%d" $name (int .Values.replicas) -}}
{{- if and .Release.IsInstall (lookup "v1" "PersistentVolumeClaim" .Release.Namespace $surplus) -}}
{{- fail (printf "The claim %s exists. Raise replicas to include it, or delete it if its member was removed" $surplus) -}}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
spec:
  serviceName: {{ $name }}-members
  replicas: {{ .Values.replicas }}
  # Started in order, the first would wait for ever for a quorum.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ include "zabra.members" . }}
  template:
    metadata:
      labels: {{ include "zabra.members" . }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "zabra.pod" . | nindent 6 }}
      serviceAccountName: {{ $name }}
      # A deleted pod serves on for as long as the quorum needs it, up to a week.
      terminationGracePeriodSeconds: 604800
      topologySpreadConstraints: {{ toJson .Values.topologySpreadConstraints }}
      {{- if .Values.oneMemberPerNode }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{ include "zabra.members" . }}
      {{- end }}
      containers:
        - name: zabra
          command: [zabra, server, --pod, $(POD_NAME)]
          {{- include "zabra.container" . | nindent 10 }}
          ports:
            - { name: client, containerPort: 2181 }
            - { name: quorum, containerPort: 2888 }
            - { name: election, containerPort: 3888 }
            - { name: admin, containerPort: 8080 }
            - { name: metrics, containerPort: 7000 }
          # It allows ten minutes to load a large tree. A startup probe would not do, since a pod may wait before that.
          livenessProbe:
            httpGet: { scheme: HTTPS, path: /healthz, port: admin }
            timeoutSeconds: 5
            periodSeconds: 10
            failureThreshold: 60
            terminationGracePeriodSeconds: 30
          readinessProbe:
            httpGet: { scheme: HTTPS, path: /readyz, port: admin }
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - { name: data, mountPath: /volume }
            {{- include "zabra.mounts" . | nindent 12 }}
      volumes:
        {{- include "zabra.volumes" . | nindent 8 }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        {{- include "zabra.claim" . | nindent 8 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ include "zabra.members" . }}
