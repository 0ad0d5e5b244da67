"""The engine on a Ray cluster: Ray Train runs its workers, and Ray Data loads their batches."""
