service:
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: nlb
