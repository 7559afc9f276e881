# comment
kind: Secret
stringData: {a: !!binary aGk=, b: 0x1f}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  selector:
    matchLabels:
      app: db
  serviceName: db
  template:
    metadata:
      annotations:
        tenantguard.dev/exclude: a
        tenantguard.dev/metrics-listen: :9
        tenantguard.dev/reload-signal: HUP:db
        tenantguard.dev/serves: 127.0.0.1:1
        tenantguard.dev/stage: /certs
        tenantguard.dev/writable: /data/x
      labels:
        app: db
    spec:
      containers:
      - command:
        - sh
        - -c
        - trap exit TERM; sleep 1000000 & wait
        env:
        - name: PASSWORD
          valueFrom:
            secretKeyRef:
              key: password
              name: db-auth
        image: localhost:5000/library/busybox:1
        name: db
        ports:
        - containerPort: 5432
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - mountPath: /certs
          name: tls
        - mountPath: /data
          name: data
      securityContext:
        fsGroup: 1000
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      volumes:
      - name: tls
        secret:
          defaultMode: 288
          secretName: db-tls
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 1Gi
