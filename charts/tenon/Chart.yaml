apiVersion: v2
name: tenon
description: A Kubernetes node autoscaler for AWS that takes Karpenter's manifests and Helm values
type: application
version: 0.1.0
appVersion: "0.1.0"
