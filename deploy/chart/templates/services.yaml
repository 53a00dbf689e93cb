{{- $name := include "zabra.name" . -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  selector: {{ include "zabra.members" . }}
  ports:
    - { name: client, port: 2181 }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-members
  labels: {{ include "zabra.members" . }}
spec:
  clusterIP: None
  # A member is ready only with a quorum, so members must find each other before that.
  publishNotReadyAddresses: true
  selector: {{ include "zabra.members" . }}
  ports:
    - { name: quorum, port: 2888 }
    - { name: election, port: 3888 }
    - { name: metrics, port: 7000 }
