# Runs a program as an indexed Job of four pods, on a NATS server that you run.
# Put bin/harmonic in an image, name that image and your server below, and then:
#
#   kubectl create secret generic nats --from-file=token=FILE
#   kubectl apply -f examples/launchers/kubernetes.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: harmonic
spec:
  completionMode: Indexed # gives each pod JOB_COMPLETION_INDEX, its rank
  completions: 4
  parallelism: 4 # all ranks run at once
  backoffLimit: 0 # a lost rank ends the job: its replacement could not rejoin
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: rank
          image: registry.example.com/harmonic
          command: [/harmonic]
          env:
            - name: RANKFOLD_SIZE
              value: "4" # as completions
            - name: RANKFOLD_JOB # new for every run
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
            - name: RANKFOLD_NATS_URL
              value: nats://nats:4222
            - name: RANKFOLD_NATS_TOKEN
              valueFrom:
                secretKeyRef: {name: nats, key: token}
