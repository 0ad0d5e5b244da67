# The six hyperparameters, and the settings around them. Worth it from about fifty trials.
method:
  gamma1: {log_float: [0.001, 10]}
  gamma2: {log_float: [0.001, 10]}
  gamma3: {log_float: [0.001, 10]}
  lambda: {float: [0.1, 1]}
  N: {int: [1, 5]}
  K: {int: [1, 5]}
  variant: {choice: [ifckt-plus, ifckt]}
train:
  lr: {log_float: [1e-5, 2e-3]}
  critic_lr: {log_float: [1e-5, 1e-3]}
