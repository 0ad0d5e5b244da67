# For benchmarks.selection with the cpu preset: each trial changes one key.
train.lr: {times: [0.1, 10]}
train.stage2_steps: {times: [0.25, 4]}
method.gamma0: {float: [0, 30]}
method.gamma1: {float: [0, 30]}
method.gamma2: {float: [0, 30]}
method.gamma3: {float: [0, 30]}
method.lambda: {float: [0, 1]}
method.N: {int: [1, 3]}
method.K: {int: [1, 3]}
start:
  - {train.lr: 1.5e-4}
  - {train.lr: 1.5e-3}
  - {train.stage2_steps: 600}
  - {method.lambda: 1}
  - {method.lambda: 0.3}
  - {method.gamma0: 0}
  - {method.gamma1: 30}
  - {method.gamma2: 30}
  - {method.gamma3: 30}
  - {method.N: 1}
  - {method.K: 1}
