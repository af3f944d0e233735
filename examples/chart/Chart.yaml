apiVersion: v2
name: shop
description: A chart in the usual shape, which knows nothing of nri-envfile or of Vault.
version: 1.0.0
