"""What the demo, doctor and predict commands do. `cli` only parses their arguments and prints their results."""
