# The default for the printed recipe. The paper does not say how its losses are normalised, so each γ spans many decades.
method.gamma0: {log_float: [1e-4, 1]}    # the paper: 1
method.gamma1: {log_float: [1e-4, 100]}  # 1
method.gamma2: {log_float: [1e-6, 1]}    # 0.3
method.gamma3: {log_float: [1e-4, 100]}  # 1
method.lambda: {float: [0.1, 1]}         # 0.74
method.N: {int: [1, 5]}                  # 3
method.K: {int: [1, 5]}                  # 3
start:  # the paper's values ruined the count on every pair that we tried
  - {method.gamma0: 1.0e-3, method.gamma1: 1.0e-3, method.gamma2: 1.0e-5}
