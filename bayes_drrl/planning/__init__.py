"""The solver: one loop for every criterion and every posterior."""
