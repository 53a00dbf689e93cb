apiVersion: v2
name: zabra
description: A coordination service that replaces Apache ZooKeeper
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
