# Runs an elastic program as a Deployment, on a NATS server with JetStream that you run.
# Put bin/service in an image, name that image and your server below, and then:
#
#   kubectl create secret generic nats --from-file=token=FILE
#   kubectl apply -f examples/launchers/deployment.yaml
#   kubectl scale deployment totals --replicas 5
apiVersion: apps/v1
kind: Deployment
metadata:
  name: totals
spec:
  replicas: 3
  selector:
    matchLabels: {app: totals}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 10 # a new pod has joined before an old one is told to leave
  template:
    metadata:
      labels: {app: totals}
    spec:
      terminationGracePeriodSeconds: 40 # above elastic.Grace, so that a leaver hands its data over
      topologySpreadConstraints: # each pod counts as a host, so give each a node of its own
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: totals}
      containers:
        - name: member
          image: registry.example.com/service
          command: [/service, -nats, "nats://nats:4222", -job, totals, -rounds, "1000000000", -metrics, ":8080"]
          ports:
            - {name: metrics, containerPort: 8080}
          env:
            - name: RANKFOLD_NATS_TOKEN
              valueFrom:
                secretKeyRef: {name: nats, key: token}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: totals
spec:
  maxUnavailable: 1 # so that draining nodes never takes all members at once
  selector:
    matchLabels: {app: totals}
