# SQLite needs a local or block volume, never NFS or its kin.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: catchup
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
