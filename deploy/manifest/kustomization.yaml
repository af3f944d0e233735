# Generated from deploy/chart by 'make manifest'. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# A guard-*.yaml is applied apart, in the version that the cluster serves.
resources:
  - nri-envfile.yaml
