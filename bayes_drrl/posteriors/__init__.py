"""What is known about the rows of a model: a point, a Dirichlet, or draws."""
