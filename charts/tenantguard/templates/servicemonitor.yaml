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
  selector:
    matchLabels:
      {{- include "tenantguard.selectorLabels" $component | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # The namespace label must stay the workload's, not become the controller's.
      honorLabels: true
      # A job for each release, so that a live controller does not hide a dead one.
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ include "tenantguard.job" . | quote }}
{{- end }}
