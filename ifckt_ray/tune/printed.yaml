# The default for the printed recipe. The paper does not say how its losses are normalised, so each γ spans many decades.
method.gamma1: {log_float: [1e-4, 1e3]}  # the paper: 1
method.gamma2: {log_float: [1e-4, 1]}    # 0.3
method.gamma3: {log_float: [1e-4, 1e3]}  # 1
method.lambda: {float: [0.1, 1]}         # 0.74
method.N: {int: [1, 5]}                  # 3
method.K: {int: [1, 5]}                  # 3
start:
  - {method.gamma1: 1.0e-3, method.gamma2: 0.02, method.gamma3: 100, method.lambda: 0.25, method.N: 1, method.K: 1}  # won on B at dusk
