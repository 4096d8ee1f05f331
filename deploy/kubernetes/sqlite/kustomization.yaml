apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [cronjob.yaml, verify.yaml, claim.yaml]
configMapGenerator:
  - name: catchup
    envs: [catchup.env]
    options: {disableNameSuffixHash: true}  # ../job refers to it by name
labels:
  - pairs: {app.kubernetes.io/name: catchup}
    includeTemplates: true
images:
  - name: catchup
    newName: registry.example.com/catchup  # where you pushed the image
    newTag: v1
