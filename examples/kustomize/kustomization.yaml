# Gives a third party's chart its password from a file, and guards it where no policy would.
# With a real chart, first write its output over chart.yaml:
#   helm template shop CHART --set existingSecret=shop-db >examples/kustomize/chart.yaml
# The chart's Secret must exist. Create it with the command under "A third party's chart" in docs/installing.md, and then:
#   kubectl apply -k examples/kustomize
#   kubectl logs deployment/shop -c app
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - chart.yaml
patches:
  - path: patch.yaml
