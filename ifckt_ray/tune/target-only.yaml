# The default where stage II reads only the target, as in the edge preset. There, the method's six have no effect.
train.lr: {log_float: [5e-4, 6e-3]}
data.rescale: {float: [0.3, 0.6, 0.1]}  # a larger one also takes longer to count
data.camera_zoom: {float: [1, 1.5]}
data.degrade: {float: [0, 0.6]}
