kind: StatefulSetList
items:
- spec: &spec
    template:
      spec:
        volumes: &v [{name: v, secret: {secretName: s}}]
        initContainers: []
        containers:
        - volumeMounts: [{name: v, mountPath: /v, subPath: k}]
          name: >
            a
- spec:
    <<: *spec
    other: *v
