# Build deploy/Dockerfile, and push it to your registry.
image: zabra:0.3.0
imagePullSecrets: []
# Of the StatefulSet and of the clients' Service. By default it is the release's.
name: ""
clusterDomain: cluster.local

# From 1 to 9. The members follow when it changes.
replicas: 3
# False lets members share a node, as on a laptop.
oneMemberPerNode: true
nodeSelector: {}
tolerations: []
topologySpreadConstraints: []
podAnnotations: {}
resources:
  requests: { cpu: 500m, memory: 512Mi }
storage:
  size: 20Gi
  className: ""

# More keys for zoo.cfg, such as `maxClientCnxns: 200`.
settings: {}
# True makes port 2181 take clients without TLS too.
plainClients: false

# A Secret with authority.pem and jaas.conf, as `zabra init` writes them. Without one, the chart makes its own at the
# install. Tools that only render the chart, such as Argo CD, would make a new one each time, so give them this.
secret: ""
# Without either of these, each pod issues and renews its own certificate with the authority. Choose at the install.
tls:
  # A Secret with tls.key, tls.crt and ca.crt. The certificate needs a common name, the uses server and client, and
  # the names NAME.NAMESPACE.svc.cluster.local and *.NAME-members.NAMESPACE.svc.cluster.local. Its subject is the
  # operator's, so the issuer must give it to nobody else.
  secret: ""
  # cert-manager's issuerRef, such as { name: my-ca, kind: ClusterIssuer }. The chart then asks for that certificate.
  issuer: {}

backup:
  # A PersistentVolumeClaim of your own, so that it outlives the release.
  claim: ""
  # As for cron, such as "0 * * * *".
  schedule: ""
  keep: 24
  # A new release starts from this file of the claim, or with "newest" from the last one. `helm upgrade` ignores it,
  # and a tool that only renders the chart is refused.
  restore: ""
