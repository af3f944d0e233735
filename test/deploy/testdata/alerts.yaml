rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="nri-envfile", node="well"}', values: 1+0x30}
      - {series: 'nri_envfile_connected{job="nri-envfile", node="well"}', values: 1+0x30}
      - {series: 'nri_envfile_missed_containers{node="well"}', values: 0+0x30}
      - {series: 'nri_envfile_injections_total{node="well", result="success"}', values: 0+100x30}
      - {series: 'nri_envfile_injections_total{node="well", result="error", reason="ParseError"}', values: 0+1x30}
      - {series: 'up{job="nri-envfile", node="down"}', values: 0+0x30}
      - {series: 'up{job="nri-envfile", node="sick"}', values: 1+0x30}
      - {series: 'nri_envfile_connected{job="nri-envfile", node="sick"}', values: 0+0x30}
      - {series: 'nri_envfile_missed_containers{node="sick"}', values: 2+0x30}
      - {series: 'nri_envfile_injections_total{node="sick", result="success"}', values: 0+5x30}
      - {series: 'nri_envfile_injections_total{node="sick", result="error", reason="Timeout"}', values: 0+5x30}
      # An upgrade: the old plugin serves, and the new one waits.
      - {series: 'nri_envfile_connected{job="nri-envfile", node="well", pod="new"}', values: 0+0x30}
      - {series: 'nri_envfile_registration_waiting{node="well", pod="new"}', values: 1+0x30}
      - {series: 'nri_envfile_registration_waiting{node="sick"}', values: 0+0x30}
      - {series: 'nri_envfile_gate_registered{node="well"}', values: 1+0x30}
      - {series: 'nri_envfile_gate_registered{node="well", pod="new"}', values: 0+0x30}
      - {series: 'nri_envfile_gate_registered{node="sick"}', values: 0+0x30}
    alert_rule_test:
      - alertname: NriEnvfileGateUnregistered
        eval_time: 10m
        exp_alerts:
          - exp_labels: {node: sick, severity: warning}
            exp_annotations: {summary: "The kubelet of sick has not registered the gate, so pods that use it can neither start nor terminate."}
      - alertname: NriEnvfileRegistrationWaiting
        eval_time: 5m
      - alertname: NriEnvfileRegistrationWaiting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {node: well, severity: warning}
            exp_annotations: {summary: A new plugin on well is waiting for a pod there to stop.}
      - alertname: NriEnvfileDisconnected
        eval_time: 5m
        exp_alerts:
          - exp_labels: {node: down, severity: critical}
            exp_annotations: {summary: No plugin is connected to the runtime of down.}
          - exp_labels: {node: sick, severity: critical}
            exp_annotations: {summary: No plugin is connected to the runtime of sick.}
      - alertname: NriEnvfileMissedContainers
        eval_time: 5m
        exp_alerts:
          - exp_labels: {node: sick, severity: warning}
            exp_annotations: {summary: Containers on sick lack their variables; nri-envfile status -A names them.}
      - alertname: NriEnvfileErrorRate
        eval_time: 25m
        exp_alerts:
          - exp_labels: {node: sick, reason: Timeout, severity: warning}
            exp_annotations: {summary: Over a tenth of the injections on sick fail with Timeout; nri-envfile status -A names the containers.}
  - interval: 1m
    input_series:
      - {series: 'nri_envfile_outdated_containers{node="restarted"}', values: 3+0x10 0+0x30}
      - {series: 'nri_envfile_outdated_containers{node="stuck"}', values: 1+0x40}
      - {series: 'nri_envfile_unreadable_containers{node="fixed"}', values: 1+0x2 0+0x38}
      - {series: 'nri_envfile_unreadable_containers{node="broken"}', values: 1+0x40}
    alert_rule_test:
      - alertname: NriEnvfileOutdatedContainers
        eval_time: 10m
      - alertname: NriEnvfileOutdatedContainers
        eval_time: 35m
        exp_alerts:
          - exp_labels: {node: stuck, severity: warning}
            exp_annotations: {summary: Containers on stuck run with variables that their files no longer give; nri-envfile status -A names them.}
      - alertname: NriEnvfileUnreadableContainers
        eval_time: 2m
      - alertname: NriEnvfileUnreadableContainers
        eval_time: 6m
        exp_alerts:
          - exp_labels: {node: broken, severity: warning}
            exp_annotations: {summary: Containers on broken would be refused at their next start; nri-envfile status -A says why.}
