{{- $mounter := .Values.mounter }}
{{- if $mounter.enabled }}
{{- range include "mpigpu.read" (list $ "mounter/*") | fromJsonArray }}
  {{- $object := toJson . | replace "/var/lib/kubelet" (clean $mounter.kubeletDir) | fromJson }}
  {{- if eq .kind "DaemonSet" }}{{ include "mpigpu.image" (list $ $object.spec.template.spec) }}{{ end }}
  {{- if or (ne .kind "Namespace") $mounter.createNamespace }}{{ include "mpigpu.write" $object }}{{ end }}
{{- end }}
{{- end }}
