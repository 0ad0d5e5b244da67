# Every stage in seconds, on random weights: it shows that a set-up works, and learns nothing.
gpus_per_worker: 0
cpus_per_worker: 1
method:
  distance: poisson
teacher:
  encoders: []
model:
  encoder: test_resnet
  frozen: false
  encoder_strides: [8]
  weights: random
  width: 8
  critic_widths: [8, 8, 8, 8]
data:
  views: null
  zoom: 1.3
  crop: 64
  max_size: 256
train:
  batch_size: 4
  warmup_steps: 4
  stage1_steps: 4
  stage2_steps: 4
  warmup_lr: 1e-3
  lr: 1e-3
  critic_lr: 1e-4
  clip_norm: 100
  dropout: 0
  precision: fp32
  log_every: 2
  checkpoint_every: 4
score:
  images: 4
  guard: false
search:
  trials: 2
  early_stopping: true
