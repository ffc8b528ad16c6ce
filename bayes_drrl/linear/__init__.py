"""Ridge factors, the methods that plan with them, and baselines to compare with."""
