# A pod whose application is profiled from a sidecar. Build an image with plateau and procps in it, and put its name
# below. Sidecars of this kind need Kubernetes 1.29.
apiVersion: v1
kind: Pod
metadata:
  name: shop
  labels:
    app.kubernetes.io/name: shop
    app.kubernetes.io/version: "1.4"
spec:
  shareProcessNamespace: true # The agent must see the application's processes.
  containers:
    - name: shop
      image: registry.example.com/shop:1.4
  initContainers:
    - name: plateau
      image: registry.example.com/plateau:0.1
      restartPolicy: Always # The agent ends with its target, and then waits here for the next.
      command:
        - sh
        - -c
        - |
          trap exit TERM
          until pid=`pgrep -o -x shop`; do sleep 1; done
          exec plateau agent --push pyroscope+http://pyroscope.monitoring:4040 --spool /state/spool \
            --label service="$SERVICE" --label version="$VERSION" -p "$pid"
      env:
        - name: SERVICE
          valueFrom: { fieldRef: { fieldPath: "metadata.labels['app.kubernetes.io/name']" } }
        - name: VERSION
          valueFrom: { fieldRef: { fieldPath: "metadata.labels['app.kubernetes.io/version']" } }
        - name: PLATEAU_PYROSCOPE_TOKEN_FILE
          value: /secrets/token
      securityContext:
        capabilities:
          add: [SYS_PTRACE, PERFMON, IPC_LOCK] # With only the first, the agent uses the ptrace engine.
      resources:
        requests: { cpu: 10m, memory: 48Mi }
        limits: { memory: 512Mi } # No CPU limit: a thread that the agent has stopped would wait out its throttling.
      volumeMounts:
        - { name: state, mountPath: /state }
        - { name: secrets, mountPath: /secrets, readOnly: true }
  volumes:
    - name: state
      emptyDir: { sizeLimit: 300Mi }
    - name: secrets
      secret: { secretName: pyroscope }
