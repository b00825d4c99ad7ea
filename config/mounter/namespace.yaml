# The node plugin is privileged. It has a namespace of its own so that the manager's can stay restricted.
apiVersion: v1
kind: Namespace
metadata:
  name: mpigpu-mounter
  labels:
    app.kubernetes.io/component: mounter
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
