{{- if .Values.webhook.enabled -}}
{{- $name := printf "%s-webhook" (include "tenantguard.fullname" .) -}}
{{- $labels := include "tenantguard.labels" (list . "webhook") -}}
{{- $webhook := .Values.webhook -}}
{{- $secretName := $webhook.tlsSecret | default (printf "%s-tls" $name) -}}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace -}}
{{- $caBundle := "" -}}
{{- if and $webhook.certManager.enabled $webhook.tlsSecret -}}
{{- fail "set only one of webhook.certManager.enabled and webhook.tlsSecret" -}}
{{- end -}}

{{- if $webhook.certManager.enabled }}
{{- if not $webhook.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  selfSigned: {}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  secretName: {{ $secretName }}
  dnsNames: [{{ $host | quote }}]
  privateKey: {algorithm: ECDSA}
  issuerRef:
    {{- $webhook.certManager.issuerRef | default (dict "kind" "Issuer" "name" $name) | toYaml | nindent 4 }}
---
{{- else if $webhook.tlsSecret }}
{{- $caBundle = $webhook.caBundle | b64enc | default (dig "data" "ca.crt" "" (lookup "v1" "Secret" .Release.Namespace $secretName)) }}
{{- if not $caBundle }}
{{- fail (printf "set webhook.caBundle: Helm cannot see a ca.crt in Secret %s" $secretName) }}
{{- end }}
{{- else }}
{{- /* An upgrade keeps the certificate. Without a cluster to look in, each rendering makes a new one. */}}
{{- $data := dig "data" dict (lookup "v1" "Secret" .Release.Namespace $secretName) }}
{{- if not (hasKey $data "ca.crt") }}
{{- $ca := genCAWithKey "tenantguard webhook" 3650 (genPrivateKey "ecdsa") }}
{{- $pair := genSignedCertWithKey $name nil (list $host) 3650 $ca (genPrivateKey "ecdsa") }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $caBundle = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secretName }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
---
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "tenantguard.clusterName" . }}
  labels:
    {{- $labels | nindent 4 }}
  {{- if $webhook.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
# The two selectors of one webhook must both match, so it takes two to say "the namespace's label, or the pod's".
webhooks:
  {{- range $source := list "namespace" "pod" }}
  {{- $byNamespace := eq $source "namespace" }}
  - name: {{ $source }}.inject.tenantguard.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: {{ $webhook.timeoutSeconds }}
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        path: /inject
      {{- with $caBundle }}
      caBundle: {{ . }}
      {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
    namespaceSelector:
      matchExpressions:
        - {key: tenantguard.dev/inject, operator: {{ ternary "In" "NotIn" $byNamespace }}, values: ["true"]}
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ list $.Release.Namespace "kube-system" "kube-public" "kube-node-lease" | uniq | toJson }}
        {{- with $.Values.namespaces }}
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
        {{- end }}
    objectSelector:
      matchExpressions:
        - {key: statefulset.kubernetes.io/pod-name, operator: Exists}
        {{- if $byNamespace }}
        - {key: tenantguard.dev/inject, operator: NotIn, values: ["false"]}
        {{- else }}
        - {key: tenantguard.dev/inject, operator: In, values: ["true"]}
        {{- end }}
  {{- end }}
{{- end }}
