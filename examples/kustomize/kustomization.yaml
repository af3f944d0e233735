# Gives a third party's chart its password from a file, and adds the guard for Kubernetes 1.35 or earlier.
# With a real chart, first write its output over chart.yaml:
#   helm template shop CHART --set existingSecret=shop-db >examples/kustomize/chart.yaml
# The chart's Secret must exist. Create it with the command under "Placeholders" in docs/annotations.md, and then:
#   kubectl apply -k examples/kustomize
#   kubectl logs deployment/shop -c app
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - chart.yaml
patches:
  - path: patch.yaml
