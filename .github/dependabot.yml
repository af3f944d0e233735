version: 2
updates:
  - package-ecosystem: github-actions
    directories: [/]
    schedule: {interval: weekly}
    cooldown: {default-days: 7}
    groups:
      actions: {patterns: ["*"]}

  # One pull request, since the test module has the main one's dependencies too.
  - package-ecosystem: gomod
    directories: [/, /test, /tools/image]
    schedule: {interval: weekly}
    cooldown: {default-days: 7}
    groups:
      go: {patterns: ["*"]}

  # Each of these builds a program as it was released, for the tests. They get only security updates.
  - package-ecosystem: gomod
    directories: ["/tools/containerd/*", "/tools/kubernetes/*", /tools/gvisor, /tools/secrets-store-csi-driver]
    schedule: {interval: weekly}
    open-pull-requests-limit: 0
