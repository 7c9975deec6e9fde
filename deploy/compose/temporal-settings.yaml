# Temporal's dynamic config. internal/host/embedded gives the reasons for these values.
frontend.enableServerVersionCheck:
  - value: false
frontend.namespaceRPS.visibility:
  - value: 1000
history.transferProcessorMaxPollRPS:
  - value: 500
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1
