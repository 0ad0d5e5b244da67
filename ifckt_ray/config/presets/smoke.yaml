# The default recipe in miniature, on random weights. It shows in seconds that a set-up works, and learns nothing.
cpus_per_worker: 1
teacher:
  encoders: [test_vit, test_resnet]
  detector: null
  min_agreement: 0
  frames: 4
model:
  encoder: test_vit+test_resnet
  weights: random
  width: 8
  critic_widths: [8, 8, 8, 8]
data:
  views: 24
  crop: 64
  max_size: 256
  max_camera_size: 256
train:
  batch_size: 4
  warmup_steps: 4
  stage1_steps: 4
  stage2_steps: 4
  precision: fp32
  log_every: 2
  checkpoint_every: 4
score:
  images: 4
  guard: false
search:
  trials: 2
  confirm: 0
  early_stopping: true
