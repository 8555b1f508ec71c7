apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fleet
resources:
  - namespace.yaml
  - catalog.yaml
  - cni.yaml
  - aws.yaml
  - azure.yaml
  - certificates.yaml
  - ingress.yaml
  - tenants.yaml
components:
  - policy
