{{- if .Values.prometheusRule.enabled }}
{{- $settings := .Values.prometheusRule -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "tenantguard.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge dict $settings.labels (include "tenantguard.labels" (list . "controller") | fromYaml) | toYaml | nindent 4 }}
spec:
  groups:
    - name: tenantguard
      rules:
        {{- /* No job selector: agents that serve their own metrics count too, and Alertmanager merges the equal alerts
               of several releases. */}}
        {{- range $severity, $alert := dict "error" "TenantguardError" "warning" "TenantguardWarning" }}
        - alert: {{ $alert }}
          expr: max by (namespace, workload, code) (tenantguard_findings{severity="{{ $severity }}"}) > 0
          for: {{ get $settings.for $severity }}
          labels:
            severity: {{ eq $severity "error" | ternary "critical" "warning" }}
          annotations:
            summary: {{ "{{ $labels.code }} in {{ $labels.namespace }}/{{ $labels.workload }}" | quote }}
            description: {{ "For the evidence and the fix: kubectl get guardreport -n {{ $labels.namespace }} {{ $labels.workload }} -o yaml" | quote }}
            runbook_url: {{ printf "%s#%s" $settings.runbookUrl (lower $alert) | quote }}
        {{- end }}
        - alert: TenantguardControllerDown
          expr: {{ printf "absent(up{job=%q} == 1)" (include "tenantguard.job" .) | quote }}
          for: {{ $settings.for.controllerDown }}
          labels:
            severity: warning
            namespace: {{ .Release.Namespace | quote }}
            service: {{ include "tenantguard.fullname" . }}
          annotations:
            summary: The tenantguard controller in {{ .Release.Namespace }} is down
            description: Workloads are not affected, but reports are not updated, findings raise no alert and nothing is healed.
            runbook_url: {{ printf "%s#tenantguardcontrollerdown" $settings.runbookUrl | quote }}
{{- end }}
