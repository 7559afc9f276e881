# The values whose defaults are empty, filled in.
global: {imageRegistry: mirror.example}
image: {repository: team/tenantguard, tag: 0.1.0, pullSecrets: [pull]}
agent:
  image:
    repository: team/tenantguard
    digest: sha256:abababababababababababababababababababababababababababababababab
    pullSecrets: [pull]
namespaces: [shop, operator]
controller: {tlsSecret: guard-tls}
allowRegistries: [mirror.example/team]
mirrors: [{from: docker.io/library/postgres, to: mirror.example/team/pg}]
owners: [{group: example.com, kind: Database, resource: databases, imagePath: spec.image, container: db}]
statusKinds: [Database.example.com]
secrets: [operator/tls]
heal:
  remedies: [evict, delete-stuck, sync-image, reissue, add-status]
  crds: [sgclusters.stackgres.io]
  secrets: [operator/sts-tls]
webhook:
  enabled: true
  sidecar: native
  certManager: {enabled: true, issuerRef: {kind: ClusterIssuer, name: internal}}
serviceMonitor: {enabled: true, labels: {release: monitoring}}
prometheusRule: {enabled: true, labels: {release: monitoring}, job: tenantguard}
networkPolicy:
  enabled: true
  apiServer: {peers: [{ipBlock: {cidr: 192.0.2.1/32}}]}
  metricsPeers: [{namespaceSelector: {matchLabels: {team: monitoring}}}]
  tenantEgress: {namespaces: [shop], podSelector: {matchLabels: {app: db}}}
logFormat: json
podLabels: {team: storage}
podAnnotations: {example.com/note: text}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
priorityClassName: important
