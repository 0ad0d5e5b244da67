# The printed recipe. Lines marked "assumed" fill in what the paper leaves out; see docs/method.md.
method:
  repaired: false
  distance: squared
model:
  encoder: vgg16.tv_in1k
  frozen: false
  encoder_strides: [8]  # ten convolutions and three pools; [16] is the cut after thirteen convolutions
  width: 256  # assumed
  shortcut: false
  freeze_early: false
  critic_widths: [512, 256, 128, 64]
data:
  views: null
  crop: 384  # assumed: about a quarter of a 1024 x 768 image
  max_size: 2048  # assumed
  max_camera_size: 2048
  zoom: 1
  jitter: 0
  sigma: 15  # assumed
  density_scale: 100  # assumed. At 10, the decoupling losses outweigh L_den, and ruin the count
train:
  batch_size: 8  # assumed
  warmup_steps: 0
  stage1_steps: 80000  # assumed
  stage2_steps: 20000  # assumed
  optimizer: sgd
  warmup_lr: 1e-6
  lr: 1e-6
  critic_lr: 1e-4
  schedule: constant  # assumed
  clip_norm: null  # assumed
  dropout: 0
  precision: fp32
  log_every: 200
  checkpoint_every: 2000
score:
  images: 128
search:
  early_stopping: true
