# Prometheus alert rules. The chart installs the group `tenon`, or `tenon-shadow` in shadow mode.
groups:
  - name: tenon
    rules:
      - alert: TenonHasNoLeader
        expr: absent(tenon_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Tenon is acting, or none can be scraped.
          description: No node is launched, and no interruption is handled. Look at the pods and at the Lease.
      - alert: TenonPodsHaveNoNode
        expr: tenon_oldest_pending_pod_seconds{state="unplaced"} > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A pod has been pending for {{ $value | humanizeDuration }}, and no node is planned for it.
          description: Its FailedScheduling event and `tenon explain pod` give the reason.
      - alert: TenonPoolCannotLaunch
        expr: tenon_nodepool_can_launch == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The NodePool {{ $labels.nodepool }} is invalid, or its node class is not ready.
          description: The pool's Ready condition gives the reason.
      - alert: TenonPoolIsNearItsLimit
        expr: karpenter_nodepools_usage / (karpenter_nodepools_limit > 0) > 0.9 and on (job, instance) tenon_leader == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The NodePool {{ $labels.nodepool }} uses {{ $value | humanizePercentage }} of its limit on {{ $labels.resource_type }}.
          description: At the limit, pending pods get no node and drifted nodes no replacement.
      - alert: TenonLaunchesFail
        expr: increase(tenon_decisions_total{action="abandon"}[15m]) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Launches keep being given up ({{ $labels.reason }}).
          description: The decision log names the NodeClaims, and the lines with the same decision give the errors.
      - alert: TenonNodeIsSlowToStart
        expr: tenon_oldest_node_state_seconds{state=~"launching|starting"} > 600
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A node of {{ $labels.nodepool }} has been {{ $labels.state }} for {{ $value | humanizeDuration }}.
          description: The NodeClaim's conditions say what it waits for.
      - alert: TenonNodeIsSlowToLeave
        expr: tenon_oldest_node_state_seconds{state="leaving"} > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A node of {{ $labels.nodepool }} has been leaving for {{ $value | humanizeDuration }}.
          description: The Node's FailedDraining event names the pod that keeps it.
      - alert: TenonCommandsFail
        expr: increase(tenon_commands_aborted_total{cause=~"destination_lost|api_failure|timed_out"}[1h]) > 5
        labels: {severity: warning}
        annotations:
          summary: Commands for {{ $labels.reason }} nodes keep being aborted ({{ $labels.cause }}).
          description: Each may launch a replacement for nothing. See the decision log's lines with the action abort.
      - alert: TenonDisruptionIsPaused
        expr: tenon_disruption_paused == 1
        for: 24h
        labels: {severity: info}
        annotations:
          summary: Voluntary disruption has been paused for a day.
          description: Remove the annotation tenon/pause-disruption from the Namespace kube-system to resume.
      - alert: TenonActorKeepsFailing
        expr: increase(controller_runtime_reconcile_errors_total[10m]) > 3 and on (job, instance) tenon_build_info
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Steps of the {{ $labels.controller }} actor keep failing.
          description: The log's warnings give the errors.
      - alert: TenonCannotReachTheApiServer
        expr: >-
          sum without (code, method) (rate(client_go_request_total{code=~"<error>|401|403|5.."}[5m]))
          / sum without (code, method) (rate(client_go_request_total[5m])) > 0.2
          and on (job, instance) tenon_build_info
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of Tenon's requests to the API server fail."
          description: The log's warnings give the errors. Status 403 means that a permission is missing.
      - alert: TenonIsThrottledByAws
        expr: >-
          sum without (action, code) (rate(aws_sdk_go_request_attempt_total{code=~"429|503"}[5m]))
          / sum without (action, code) (rate(aws_sdk_go_request_attempt_total[5m])) > 0.1
          and on (job, instance) tenon_build_info
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} throttles {{ $value | humanizePercentage }} of Tenon's calls."
          description: Launches are slower. The limits are shared by every client of the account in this region.
      - alert: TenonIsOverloaded
        expr: histogram_quantile(0.99, rate(tenon_mailbox_wait_seconds_bucket[5m])) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Messages wait {{ $value | humanizeDuration }} for the {{ $labels.actor }} actor.
          description: The controller is probably short of CPU.
  - name: tenon-shadow
    rules:
      - alert: TenonShadowIsStale
        expr: time() - tenon_shadow_plan_timestamp_seconds > 1800
        for: 5m
        labels: {severity: info}
        annotations:
          summary: Shadow mode's last plan is {{ $value | humanizeDuration }} old.
          description: Its figures no longer describe the cluster. The log's warnings give the errors.
