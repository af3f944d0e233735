# Further values for a cluster without the mutating policy, as before Kubernetes 1.36. There the Secret must
# exist, filled with placeholders, and each container that names it needs the guard.
#   placeholder=replaced-by-nri-envfile-$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
#   kubectl create secret generic shop-db --from-literal=username=$placeholder --from-literal=password=$placeholder
#   helm install shop examples/chart -f examples/chart/from-vault.yaml -f examples/chart/without-policy.yaml
extraVolumes:
  - {name: nri-envfile-guard, downwardAPI: {}}
extraVolumeMounts:
  - {name: nri-envfile-guard, mountPath: /proc/version/nri-envfile-required}
