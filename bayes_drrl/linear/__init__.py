"""Linear models for large and continuous state spaces: feature maps, methods, baselines."""
