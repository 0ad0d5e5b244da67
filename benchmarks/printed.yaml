# The printed losses on the edge preset's encoder, as changes to that preset.
common:
  preset: edge
  method.repaired: false
  method.distance: squared
  method.graphs: true
  method.keep_aligning: true
  model.train_batch_norm: false  # the paper's encoder has none, and the target's statistics would be an adaptation too
  model.width: 16
  model.critic_widths: [16, 16]
  data.crop: 128
  data.zoom: 1.5
  data.crops_per_image: 3
  data.density_scale: 100
  train.batch_size: 6
  train.stage1_steps: 200
  train.stage2_steps: 100
  train.lr: 1.0e-4
  train.critic_lr: 1.0e-3
  train.clip_norm: null

# Every row starts from a model that this trains on the source.
source:
  method.variant: no-adapt
  method.graphs: false
  model.train_batch_norm: true
  train.batch_size: 9
  train.stage1_steps: 0
  train.stage2_steps: 2000
  train.lr: 2.0e-3
  train.clip_norm: 20

search:
  search.trials: 8
  search.confirm: 1
  search.screening: 1

# The model that all start from, and the rows of the paper's Table 2.
rows:
  start: {method.variant: no-adapt, method.graphs: false, train.stage1_steps: 0, train.stage2_steps: 0}
  no-adapt: {method.variant: no-adapt, method.graphs: false}
  decoupling: {method.variant: ifckt, method.graphs: false}
  graphs: {method.variant: ifckt, method.bridge: false}
  bridge: {method.variant: ifckt}
  all-labels: {method.ranking: false}
  ranking: {}
