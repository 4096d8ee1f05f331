apiVersion: apps/v1
kind: Deployment
metadata:
  name: catchup
spec:
  replicas: 3
  selector:
    matchLabels: {app: catchup-serve}
  template:
    metadata:
      labels: {app: catchup-serve}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: catchup-serve}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: catchup
          image: catchup
          # The CronJob does the regular syncing, where a failure shows as a failed Job.
          args: [serve, --schedule=@hourly, --timeout=4m]
          envFrom:
            - configMapRef: {name: catchup}
          env:
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: catchup, key: postgres.password}
          ports:
            - {name: webhooks, containerPort: 8080}
            - {name: admin, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: webhooks}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: webhooks}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5}  # until the Service sends no more requests here
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: catchup, defaultMode: 0440}
