# Keeps the TensorRT engines, so that only the first pod on each kind of GPU builds them. Pods may write it at once.
# Name a storage class that many nodes can mount. On a single node, any class will do with ReadWriteOnce.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: airpose-engines
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 2Gi }
