# The six hyperparameters, and the settings around them. Worth it from about fifty trials.
method:
  gamma1: {log_float: [0.01, 300]}
  gamma2: {log_float: [0.01, 300]}
  gamma3: {log_float: [0.01, 300]}
  lambda: {float: [0.1, 1]}
  N: {int: [1, 5]}
  K: {int: [1, 5]}
  variant: {choice: [ifckt-plus, ifckt]}
train:
  lr: {log_float: [1e-5, 2e-3]}
  critic_lr: {log_float: [1e-4, 1e-2]}
