# The three loss weights and λ alone: every trial has the same network, and takes the same time.
method:
  gamma1: {log_float: [0.3, 100]}
  gamma2: {log_float: [0.1, 30]}
  gamma3: {log_float: [0.3, 100]}
  lambda: {float: [0.6, 1]}
