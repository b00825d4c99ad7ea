apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Each object has the label app.kubernetes.io/component: mounter, by which it can be left out.
resources:
- namespace.yaml
- mounter.yaml
