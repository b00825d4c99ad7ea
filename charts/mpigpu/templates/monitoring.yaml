{{- if .Values.monitoring.enabled }}
{{- range include "mpigpu.read" (list $ "monitoring/*.yaml") | fromJsonArray }}
  {{- if and (eq .kind "ServiceMonitor") $.Values.monitoring.tlsConfig }}
    {{- $_ := set (first .spec.endpoints) "tlsConfig" $.Values.monitoring.tlsConfig }}
  {{- end }}
  {{- include "mpigpu.write" (merge . (dict "metadata" (dict "labels" (deepCopy $.Values.monitoring.labels)))) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: mpigpu-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: mpigpu, grafana_dashboard: "1"}
data:
  {{- (.Files.Glob "config/monitoring/*.json").AsConfig | nindent 2 }}
{{- end }}
