name: metallb
description: MetalLB, load balancers for bare metal
chart:
  repository: https://metallb.github.io/metallb
  name: metallb
  namespace: metallb-system
values:
  addresses: []
  frr: false
valuesSchema:
  type: object
  properties:
    addresses:
      description: CIDRs or ranges for a pool that is announced on layer 2. With none, no pool is made.
      type: array
      items: { type: string, pattern: '^[0-9a-fA-F.:]+(/\d{1,3}| ?- ?[0-9a-fA-F.:]+)$' }
    frr:
      description: Run FRR, for BGP with IPv6 or BFD.
      type: boolean
versions:
  - version: 0.16.1
