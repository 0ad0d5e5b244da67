# The default where stage II reads only the target, as in the edge preset. There, the method's six have no effect.
# data.degrade and data.relight are left out: they guard against light that the scored frames do not show.
train.lr: {times: [0.25, 4]}
data.rescale: {times: [0.75, 1.75]}  # a larger one also takes longer to count
data.camera_zoom: {float: [1, 1.5]}
data.density_scale: {times: [0.25, 4]}
method.distance: {choice: [pooled, poisson]}
model.width: {choice: [16, 32, 64]}
start:
  - {train.lr: 6.0e-4, data.rescale: 0.525}  # led on Mall
