version: "2"
run:
  tests: true
  build-tags: [soak, kind, csi, current, leases, argo, gvisor]
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errname
    - errorlint
    - exhaustive
    - forbidigo
    - gochecknoglobals
    - gochecknoinits
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    depguard:
      rules:
        # Nothing on this list reaches a file, a socket or another process. forbidigo covers fmt and time.
        rules:
          list-mode: strict
          files: ["**/internal/rules/**", "**/envfile/*.go", "!$test", "!**/resolvetest/**"]
          allow:
            - github.com/nri-envfile/nri-envfile/envfile$
            - github.com/nri-envfile/nri-envfile/internal/rules
            - go.yaml.in/yaml/v3$
            - golang.org/x/text/encoding/unicode$
            - golang.org/x/text/transform$
            - bytes$
            - cmp$
            - context$
            - encoding/base64$
            - encoding/json$
            - errors$
            - fmt$
            - io$
            - iter$
            - maps$
            - path$
            - regexp$
            - slices$
            - strconv$
            - strings$
            - time$
            - unicode
        node:
          files: ["**/internal/node/**", "**/plugin/*.go", "!$test", "!**/test/**"]
          deny:
            - {pkg: github.com/nri-envfile/nri-envfile/internal/cli, desc: the plugin runs none of the other commands}
            - {pkg: github.com/nri-envfile/nri-envfile/internal/restarter, desc: it is a program of its own}
            - {pkg: github.com/nri-envfile/nri-envfile/plugin, desc: the hooks are above package node}
            - {pkg: k8s.io/api/, desc: these types would double the plugin's size}
        cli:
          list-mode: lax
          files: ["**/internal/cli/**", "!$test"]
          allow:
            - github.com/nri-envfile/nri-envfile/internal/node/gate
            - github.com/nri-envfile/nri-envfile/internal/node/kubeletdir
            - github.com/nri-envfile/nri-envfile/internal/node/volume
          deny:
            - {pkg: github.com/nri-envfile/nri-envfile/internal/node, desc: a command shares only three packages with the plugin}
            - {pkg: github.com/nri-envfile/nri-envfile/internal/restarter, desc: it is a program of its own}
            - {pkg: github.com/nri-envfile/nri-envfile/plugin, desc: only cmd starts the plugin}
        restarter:
          files: ["**/internal/restarter/**", "**/cmd/nri-envfile-restarter/**", "!$test"]
          deny:
            - {pkg: github.com/nri-envfile/nri-envfile/internal/cli, desc: the restarter shares only the rules}
            - {pkg: github.com/nri-envfile/nri-envfile/internal/node, desc: the restarter shares only the rules}
            - {pkg: github.com/nri-envfile/nri-envfile/plugin, desc: the restarter shares only the rules}
    forbidigo:
      forbid:
        - pattern: ^(print(ln)?|fmt\.(Print|Scan).*|time\.(Now|Since|Until|Sleep|After.*|New.*|Tick|LoadLocation|Local))$
          msg: the rules make no system call
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      - {linters: [forbidigo], path-except: ^(internal/rules|envfile)/}
      - {linters: [forbidigo], path: _test\.go$}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable:
    - gofumpt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/nri-envfile/nri-envfile
