{{- if .Values.crds.install }}
# A template, because Helm never upgrades what is in a crds folder.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: guardreports.tenantguard.dev
  labels:
    {{- include "tenantguard.labels" (list . "controller") | nindent 4 }}
  {{- if .Values.crds.keep }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
  {{- end }}
spec:
  group: tenantguard.dev
  scope: Namespaced
  names:
    kind: GuardReport
    listKind: GuardReportList
    plural: guardreports
    singular: guardreport
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Errors, type: integer, jsonPath: .summary.errors}
        - {name: Warnings, type: integer, jsonPath: .summary.warnings}
        - {name: Codes, type: string, jsonPath: .summary.codes}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: What tenantguard finds wrong with the StatefulSet of the same name.
          type: object
          # Releases of several versions share this CRD, so a newer one's fields must survive.
          x-kubernetes-preserve-unknown-fields: true
{{- end }}
