{{- $v := .Values }}
{{- range include "mpigpu.read" (list $ "manager/*") | fromJsonArray }}
  {{- if eq .kind "Deployment" }}
    {{- $template := .spec.template }}
    {{- $pod := $template.spec }}
    {{- $manager := first $pod.containers }}
    {{- $_ := set $manager "image" (print $v.image.repository ":" ($v.image.tag | default $.Chart.AppVersion)) }}
    {{- $_ = set $manager "imagePullPolicy" $v.image.pullPolicy }}
    {{- $_ = mergeOverwrite $manager.resources $v.resources }}
    {{- range $amounts := $manager.resources }}
      {{- range $name, $amount := $amounts }}{{ if kindIs "invalid" $amount }}{{ $_ = unset $amounts $name }}{{ end }}{{ end }}
    {{- end }}
    {{- $_ = set $pod "tolerations" (concat $pod.tolerations $v.tolerations) }}
    {{- with $v.nodeSelector }}{{ $_ = set $pod "nodeSelector" . }}{{ end }}
    {{- with $v.imagePullSecrets }}{{ $_ = set $pod "imagePullSecrets" . }}{{ end }}
    {{- if ne (int $v.replicas) 1 }}{{ $_ = set .spec "replicas" $v.replicas }}{{ end }}
    {{- /* The manager reads its settings when it starts, so a change must restart it. */}}
    {{- with include "mpigpu.settings" $ }}
      {{- $_ = merge $template.metadata (dict "annotations" (dict "mpigpu.dev/settings-checksum" (sha256sum .))) }}
    {{- end }}
  {{- end }}
  {{- include "mpigpu.write" . }}
{{- end }}
