image:
  repository: localhost/mpigpu
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# As in [{name: registry}]. The pods of jobs pull the image too, so each namespace that runs jobs
# needs Secrets of the same names.
imagePullSecrets: []

# One leads, and the others stand by.
replicas: 1

# Of the manager. These add to the defaults.
resources: {}
nodeSelector: {}
tolerations: []

# The manager's settings: namespaces, queue, notifiers, agentDelivery, agentPullSecrets and limits.
settings: {}

# What the partitions and modules of Slurm and PBS scripts stand for.
siteProfile: {}

monitoring:
  # A ServiceMonitor, alert rules and a dashboard. This needs the Prometheus Operator.
  enabled: false
  # For a Prometheus that picks them by a label.
  labels: {}
  # The ServiceMonitor's, for a certificate of your own. Without it, none is checked.
  tlsConfig: {}
