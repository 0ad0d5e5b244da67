# The cpu recipe, scaled up. A GPU computes features faster than it could load them, so every crop is new.
model:
  width: 128
  critic_widths: [128, 64, 64, 32]
teacher:
  frames: 1000
data:
  views: null
  crops_per_image: 4
  max_size: 2048
train:
  batch_size: 32
  warmup_steps: 6000
  stage1_steps: 200
  stage2_steps: 1500
  warmup_lr: 1e-3
  lr: 3e-4
  critic_lr: 3e-4
  log_every: 100
  checkpoint_every: 1000
score:
  images: 128
search:
  trials: 24
