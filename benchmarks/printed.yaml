# The printed losses on the edge preset's encoder, as changes to that preset.
common:
  preset: edge
  method.repaired: false
  method.distance: squared
  method.graphs: true
  method.keep_aligning: true
  model.shortcut: false  # with it, a graph adds only 1% to the features in so few steps
  model.train_batch_norm: false  # the paper's encoder has none, and the target's statistics would be an adaptation too
  model.width: 16
  model.critic_widths: [16, 16, 16, 16]
  data.crop: 128
  data.zoom: 1.5
  data.crops_per_image: 2
  data.density_scale: 10  # at 100, L_den's gradient is over a hundred times those of Eq. 3 and 4, which have no γ
  train.batch_size: 6
  train.stage1_steps: 300
  train.stage2_steps: 100
  train.lr: 2.0e-4
  train.critic_lr: 1.0e-3
  train.clip_norm: 1  # without it, a few dense crops of the source decide the count

# Every row starts from a model that this trains on the source.
source:
  method.variant: no-adapt
  model.train_batch_norm: true
  train.batch_size: 8
  train.stage1_steps: 0
  train.stage2_steps: 1500
  train.lr: 2.0e-3

# The rows of the paper's Table 2, and a control: the graphs without any adaptation.
rows:
  no-adapt: {method.variant: no-adapt, method.graphs: false, train.stage2_steps: 0}
  decoupling: {method.variant: ifckt, method.graphs: false}
  no-adapt-graphs: {method.variant: no-adapt}
  graphs: {method.variant: ifckt, method.bridge: false}
  bridge: {method.variant: ifckt}
  all-labels: {method.ranking: false}
  ranking: {}

others:
  search: &search {search.trials: 8, search.confirm: 1, search.screening: 1}
  search-counted: *search
  # Every term is weak: after stage I, and after stage II.
  weak-1: {method.variant: ifckt, method.gamma0: 0.01, method.gamma1: 1.0e-3, method.gamma2: 1.0e-5}
  weak-2: {method.gamma0: 0.01, method.gamma1: 1.0e-3, method.gamma2: 1.0e-5}
