# The three loss weights and λ alone: every trial has the same network, and takes the same time.
method:
  gamma1: {log_float: [0.01, 10]}
  gamma2: {log_float: [0.01, 10]}
  gamma3: {log_float: [0.01, 10]}
  lambda: {float: [0.3, 0.95]}
