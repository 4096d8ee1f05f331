# Point your Ingress or Gateway at this, for the paths under /webhooks/.
apiVersion: v1
kind: Service
metadata:
  name: catchup
spec:
  selector: {app: catchup-serve}
  ports:
    - {name: webhooks, port: 80, targetPort: webhooks}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: catchup
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: catchup-serve}
