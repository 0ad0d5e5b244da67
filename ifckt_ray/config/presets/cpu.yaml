# Useful on a laptop. The schema's defaults are this preset.
gpus_per_worker: 0
