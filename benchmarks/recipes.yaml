# Changes to the cpu preset, by dotted key.
default: {score.unadapted: true, score.guard: true}

# The rows of the paper's Table 2; `default` is the last.
no-graphs: {method.variant: no-adapt, method.graphs: false}
decoupling: {method.variant: ifckt, method.graphs: false}
graphs: {method.variant: ifckt, method.bridge: false}
stage-1: {method.variant: ifckt}
no-ranking: {method.ranking: false}

# The same with the printed losses, pseudo-labels and ranking, on the same network and warm-up.
printed-decoupling: {method.repaired: false, method.variant: ifckt, method.graphs: false}
printed-graphs: {method.repaired: false, method.variant: ifckt, method.bridge: false}
printed-stage-1: {method.repaired: false, method.variant: ifckt}
printed-no-ranking: {method.repaired: false, method.ranking: false}
printed: {method.repaired: false}

# One hyperparameter at a time, far from its default.
gamma1-30: {method.gamma1: 30}
gamma2-30: {method.gamma2: 30}
gamma3-30: {method.gamma3: 30}
lambda-0.3: {method.lambda: 0.3}
N-1: {method.N: 1}
K-1: {method.K: 1}

# Faster counters.
edge: {preset: edge, score.guard: true}
edge-one-light: {preset: edge, data.relight: 0, data.degrade: 0}
resnet18: {model.encoder: resnet18.a1_in1k}
