- { op: add, path: /spec/namespaceSelector, value: {} }
- { op: add, path: /spec/prune, value: true }
- { op: add, path: /spec/deletionGuard, value: { maxClusters: 10%, maxObjects: 50% } }
- op: add
  path: /spec/rollout
  value:
    onFailure: Rollback
    maxConcurrent: 25%
    waves:
      # Optional, since a cloud may have no cluster in one of these environments.
      - name: dev
        clusterSelector: { matchLabels: { env: dev } }
        optional: true
        soak: 10m
      - name: staging
        clusterSelector: { matchLabels: { env: staging } }
        optional: true
        soak: 1h
      # With no selector, a cluster whose label is missing or mistyped is treated as production.
      - name: production
        approval: Manual
