"""ivm beside other extensions that hook into the planner and the executor."""
