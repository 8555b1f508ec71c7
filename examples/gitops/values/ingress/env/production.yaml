deployment:
  replicas: 3
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
