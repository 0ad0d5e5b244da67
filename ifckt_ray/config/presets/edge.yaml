# A small network for a few fixed cameras. It trains on the frames that the cpu preset's teachers label.
method:
  graphs: false  # they would add to the time of every frame that is counted
  keep_aligning: false  # a step spent on the source's crops teaches less about the camera
model:
  encoder: mobilenetv4_conv_small.e2400_r224_in1k
  frozen: false
  light: true
  train_batch_norm: true
  width: 32
  critic_widths: [8]
teacher:
  settings: [preset=cpu]
data:
  views: null
  crop: 192
  crops_per_image: 2
  rescale: 0.4
  camera_zoom: 1.2
  relight: 0.7
  degrade: 0.3
  density_scale: 40
train:
  batch_size: 10
  warmup_steps: 0
  stage1_steps: 0
  stage2_steps: 2000
  lr: 2e-3
  clip_norm: 20
  dropout: 0
  precision: fp32  # on a CPU, depthwise convolutions train more slowly in bfloat16
  log_every: 50
  checkpoint_every: 500
score:
  unadapted: false
search:
  trials: 24
  screening: 0.1
