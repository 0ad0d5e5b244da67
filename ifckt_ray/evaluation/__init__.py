"""How good a counter is: against labels, or without the target's."""
