# The chart's defaults for Kubernetes 1.36 and later. For an earlier one, use the directory manifest.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manifest/nri-envfile-1.36.yaml
