groups:
  - name: outfitter
    rules:
      - alert: OutfitterHasNoLeader
        expr: absent(outfitter_leader{shard=""} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No Outfitter controller is the leader, so new clusters get no CNI and drift is not repaired.
      - alert: OutfitterShardStopped
        expr: outfitter_controllers_stopped > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No controller holds the Lease {{ $labels.lease }}, so its clusters get no add-ons and no repairs.
      - alert: OutfitterRolloutFailed
        expr: outfitter_rollout_phase{phase=~"RolledBack|Halted"} > 0
        labels: { severity: warning }
        annotations:
          summary: The rollout of {{ $labels.set_namespace }}/{{ $labels.set }} is {{ $labels.phase }}. "outfitter rollout status {{ $labels.set }} -n {{ $labels.set_namespace }}" says why.
      - alert: OutfitterRolloutHeld
        expr: outfitter_rollout_phase{phase="Held"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The rollout of {{ $labels.set_namespace }}/{{ $labels.set }} has a wave with no healthy cluster, and does not go on.
      - alert: OutfitterMessagesNotSent
        expr: outfitter_notifier_ready == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The AddonNotifier {{ $labels.notifier_namespace }}/{{ $labels.notifier }} cannot send. Its status says why.
      - alert: OutfitterWatchFailing
        expr: outfitter_watches_healthy == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Outfitter cannot watch the management cluster. The Pod's /readyz gives the cause.
      - alert: OutfitterBindingsFailing
        expr: sum by (set_namespace, set, reason) (outfitter_bindings{state="failed"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The set {{ $labels.set_namespace }}/{{ $labels.set }} has {{ $labels.reason }} on {{ $value }} clusters.
      - alert: OutfitterDeletionHeld
        expr: outfitter_approvals_pending{action!="Wave"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The set {{ $labels.set_namespace }}/{{ $labels.set }} has a deletion or an install ({{ $labels.action }}) waiting for approval. Undo the change, or approve it.
      - alert: OutfitterClusterHeld
        expr: outfitter_holds{reason="Holding"} > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The set {{ $labels.set_namespace }}/{{ $labels.set }} keeps {{ $value }} Clusters waiting ({{ $labels.hold }}). "outfitter holds list -A" says why.
      - alert: OutfitterDriftRemains
        expr: sum by (set_namespace, set) (outfitter_bindings_drifted) > 0
        for: 30m
        labels: { severity: info }
        annotations:
          summary: Objects of the set {{ $labels.set_namespace }}/{{ $labels.set }} have drifted on {{ $value }} clusters.
      - alert: OutfitterCatalogBehind
        expr: outfitter_catalog_ready == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The newest commit of the catalog {{ $labels.catalog_namespace }}/{{ $labels.catalog }} is not in use.
      - alert: OutfitterDirectoriesBehind
        expr: outfitter_directories_current == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A Directory of the set {{ $labels.set_namespace }}/{{ $labels.set }} is not at its repository's newest commit.
      - alert: OutfitterPassesFailing
        expr: sum by (loop) (rate(outfitter_pass_duration_seconds_count{result="error"}[10m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.loop }} reconciler keeps failing with unexpected errors.
