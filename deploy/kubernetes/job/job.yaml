# One command against the database of ../sqlite. The first sync creates that database.
apiVersion: batch/v1
kind: Job
metadata:
  name: catchup-once
spec:
  activeDeadlineSeconds: 3900
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      affinity:
        podAffinity:  # pods that overlap can share the volume only on one node
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: catchup}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: catchup
          image: catchup
          # Or, say: [status], [dismiss], [verify, --repair]
          args: [sync, --from-start, --timeout=1h]
          envFrom:
            - configMapRef: {name: catchup}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: secrets
          secret: {secretName: catchup, defaultMode: 0440}
        - name: data
          persistentVolumeClaim: {claimName: catchup}
