# The cpu recipe, scaled up.
model:
  encoder: resnet50.a1_in1k
  width: 128
  critic_widths: [256, 128, 64, 32]
data:
  crop: 384
  crops_per_image: 2
  max_size: 2048
train:
  batch_size: 16
  warmup_steps: 10000
  stage1_steps: 1000
  stage2_steps: 3000
  warmup_lr: 1e-4
  lr: 5e-5
  log_every: 100
  checkpoint_every: 1000
score:
  images: 128
search:
  trials: 24
