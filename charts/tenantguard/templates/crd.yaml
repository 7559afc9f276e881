{{- if .Values.crds.install }}
# A template, because Helm never upgrades what is in a crds folder.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: guardreports.tenantguard.dev
  labels:
    {{- include "tenantguard.labels" (list . "controller") | nindent 4 }}
  {{- include "tenantguard.keepWithCrd" . }}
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
        - {name: Unchecked, type: integer, jsonPath: .summary.unchecked}
        - {name: Codes, type: string, jsonPath: .summary.codes}
        - {name: Message, type: string, jsonPath: ".findings[0].message", priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: What tenantguard finds wrong with the StatefulSet of the same name.
          type: object
          # Releases of several versions share this CRD, so a newer one's fields must survive.
          x-kubernetes-preserve-unknown-fields: true
          properties:
            summary:
              description: The findings that are not silenced.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                errors: {type: integer}
                warnings: {type: integer}
                unchecked: {type: integer}
                codes: {type: string}
            findings:
              description: What is wrong, worst first.
              type: array
              items:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  code: {type: string, description: "`tenantguard explain CODE` says what it means."}
                  severity: {type: string, description: "error: broken now, or at the next start. warning: will break, or probably is. info: worth knowing."}
                  subject: {type: string, description: The file or object at fault.}
                  message: {type: string, description: "What is wrong, with the evidence."}
                  fix: {type: string, description: What to do.}
                  since: {type: string, description: When it was first seen.}
                  source: {type: string, description: "controller, or pod for what a pod says of itself."}
                  pod: {type: string}
                  podUID: {type: string}
                  silenced: {type: boolean, description: "Raises no alert, Event or cure."}
                  heal: {type: string, description: "Where a cure exists, why it has not been applied."}
            unchecked:
              description: What could not be checked, and so is not known to be sound.
              type: array
              items:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  subject: {type: string}
                  reason: {type: string}
                  pod: {type: string}
                  podUID: {type: string}
            heals:
              description: Recent cures. Each is recorded before it is applied, so that none is repeated.
              type: array
              items:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  remedy: {type: string}
                  target: {type: string}
                  cause: {type: string}
                  time: {type: string}
                  result: {type: string}
                  message: {type: string}
                  followedUp: {type: boolean}
{{- end }}
