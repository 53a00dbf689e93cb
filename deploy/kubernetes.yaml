# Three servers. Push the image of deploy/Dockerfile to your registry and put its name below. Clients use zabra:2181.
apiVersion: v1
kind: Service
metadata:
  name: zabra-peers
spec:
  clusterIP: None
  # A member is ready only with a quorum, so members must find each other before that.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: zabra
  ports:
    - { name: quorum, port: 2888 }
    - { name: election, port: 3888 }
---
apiVersion: v1
kind: Service
metadata:
  name: zabra
spec:
  selector:
    app.kubernetes.io/name: zabra
  ports:
    - { name: client, port: 2181 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: zabra
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: zabra
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: zabra
spec:
  serviceName: zabra-peers
  # Must match ZOO_SERVERS.
  replicas: 3
  # Started in order, the first would wait for ever for a quorum. Updates still go one at a time.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: zabra
  template:
    metadata:
      labels:
        app.kubernetes.io/name: zabra
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: zabra
      containers:
        - name: zabra
          image: zabra:0.3.0
          command:
            - sh
            - -c
            - ZOO_MY_ID=$((${POD_NAME##*-} + 1)) exec zabra server
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: ZOO_SERVERS
              value: server.1=zabra-0.zabra-peers:2888:3888;2181 server.2=zabra-1.zabra-peers:2888:3888;2181 server.3=zabra-2.zabra-peers:2888:3888;2181
            - name: ZOO_DATA_LOG_DIR
              value: /data
            - name: ZOO_INIT_LIMIT
              value: "10"
            - name: ZOO_SYNC_LIMIT
              value: "5"
            - name: ZOO_AUTOPURGE_PURGEINTERVAL
              value: "1"
            - name: ZOO_4LW_COMMANDS_WHITELIST
              value: srvr,ruok,mntr
            # A new pod's own name may not resolve yet, or may still give its old address.
            - name: ZOO_CFG_EXTRA
              value: quorumListenOnAllIPs=true
          ports:
            - { name: client, containerPort: 2181 }
            - { name: quorum, containerPort: 2888 }
            - { name: election, containerPort: 3888 }
            - { name: admin, containerPort: 8080 }
          # Ten minutes to load a large tree.
          startupProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 2
            failureThreshold: 300
          # Not /readyz: restarting a member does not bring back a lost quorum.
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: conf, mountPath: /conf }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: conf, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
