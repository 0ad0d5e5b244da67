"""The search: Optuna's TPE proposes values, Ray Tune runs the trials, and a label-free score ranks them."""
