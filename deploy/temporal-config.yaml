# Temporal's dynamic configuration: the settings that shorten a step.
system.enableActivityEagerExecution: [{ value: true }]
history.transferProcessorMaxPollRPS: [{ value: 1000 }]
