"""What the learners share: parameters, the task, hold-outs and the round loop."""
