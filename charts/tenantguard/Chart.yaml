apiVersion: v2
name: tenantguard
description: Finds, and on request cures, stateful pods that look healthy but are not
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [statefulset, tls, secrets, minio, monitoring]
annotations:
  artifacthub.io/license: Apache-2.0
