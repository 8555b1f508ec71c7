resources:
  requests: { cpu: 100m, memory: 128Mi }
