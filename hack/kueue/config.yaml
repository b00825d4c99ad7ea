apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
health: {healthProbeBindAddress: ":8081"}
leaderElection: {leaderElect: false}
integrations:
  frameworks: [pod]
managedJobsNamespaceSelector:
  matchExpressions:
  - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kueue-system, mpigpu-system, mpigpu-mounter]}
featureGates:
  # It needs an API server that is set up for aggregated APIs.
  VisibilityOnDemand: false
