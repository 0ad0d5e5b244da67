"""The trainer, in plain PyTorch. It knows nothing of Ray: a runtime calls `worker.run_worker` on each rank."""
