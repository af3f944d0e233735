apiVersion: v2
name: nri-envfile
description: Gives containers the variables of a file that their pod wrote
type: application
version: 0.5.0
appVersion: 0.5.0
kubeVersion: ">=1.30.0-0"
keywords: [nri, containerd, env, secrets]
annotations:
  licenses: Apache-2.0
