# The method's six hyperparameters. The first trial takes the config's values, which by default are the paper's.
# A key can be any setting of the recipe, with float, log_float, int or log_int and [low, high], or choice and a list.
method.gamma1: {log_float: [0.3, 100]}  # the paper: 1
method.gamma2: {log_float: [0.1, 30]}   # 0.3
method.gamma3: {log_float: [0.3, 100]}  # 1
method.lambda: {float: [0.6, 1]}        # 0.74
method.N: {int: [1, 3]}                 # 3
method.K: {int: [1, 3]}                 # 3
