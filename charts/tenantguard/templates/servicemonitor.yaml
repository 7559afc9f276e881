{{- if .Values.serviceMonitor.enabled }}
{{- $component := list . "controller" -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "tenantguard.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge dict .Values.serviceMonitor.labels (include "tenantguard.labels" $component | fromYaml) | toYaml | nindent 4 }}
spec:
  # Argo CD may overwrite the Service's instance label, so the release is told by the Service's name, below.
  selector:
    matchLabels:
      app.kubernetes.io/name: tenantguard
      app.kubernetes.io/component: controller
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # The namespace label must stay the workload's, not become the controller's.
      honorLabels: true
      relabelings:
        - action: keep
          sourceLabels: [__meta_kubernetes_service_name]
          regex: {{ include "tenantguard.fullname" . }}
        # A job for each release, so that a live controller does not hide a dead one.
        - action: replace
          targetLabel: job
          replacement: {{ include "tenantguard.job" . | quote }}
{{- end }}
