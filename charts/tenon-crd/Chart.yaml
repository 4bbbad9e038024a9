apiVersion: v2
name: tenon-crd
description: Tenon's CustomResourceDefinitions as objects that Helm upgrades
type: application
version: 0.1.0
appVersion: "0.1.0"
