# Recipes with larger encoders: changes to the cpu preset, by dotted key.
convnext: &convnext
  model.encoder: convnext_tiny.fb_in22k
  train.warmup_steps: 600
  train.warmup_lr: 2.0e-4
  train.lr: 1.0e-4
convnext-no-adapt: {<<: *convnext, method.variant: no-adapt}

# The warm-up alone, to compare encoders.
convnext-warm-up: &warm-up
  <<: *convnext
  method.variant: no-adapt
  method.graphs: false
  train.stage1_steps: 0
  train.stage2_steps: 0
resnet50-warm-up: {<<: *warm-up, model.encoder: resnet50.a1_in1k}
resnet18-warm-up: {<<: *warm-up, model.encoder: resnet18.a1_in1k}
