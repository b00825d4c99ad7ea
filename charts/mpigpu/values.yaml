image:
  repository: localhost/mpigpu
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# As in [{name: registry}]. The node plugin and the pods of jobs pull the image too, so
# mpigpu-mounter and each namespace that runs jobs need Secrets of the same names.
imagePullSecrets: []

# One leads, and the others stand by.
replicas: 1

# Of the manager. These add to the defaults.
resources: {}
nodeSelector: {}
tolerations: []

# The manager's settings: namespaces, queue, notifiers, agentDelivery, agentPullSecrets,
# sharedStorageClass and limits.
settings: {}

# The node plugin, which mounts a job's workspace for its workers. It is a privileged DaemonSet in the
# namespace mpigpu-mounter. A cluster with settings.sharedStorageClass can do without it.
mounter:
  enabled: true
  # Set this to false if you make the namespace yourself, as to put a pull Secret there first.
  createNamespace: true
  # The kubelet's --root-dir.
  kubeletDir: /var/lib/kubelet

# What the partitions and modules of Slurm and PBS scripts stand for.
siteProfile: {}

monitoring:
  # A ServiceMonitor, alert rules and a dashboard. This needs the Prometheus Operator.
  enabled: false
  # For a Prometheus that picks them by a label.
  labels: {}
  # The ServiceMonitor's, for a certificate of your own. Without it, none is checked.
  tlsConfig: {}
