"""Sums of discounts."""


def discounted_steps(discount: float, steps: float) -> float:
    """1 + discount + discount² + …, over `steps` terms, which may be infinitely many."""
    return steps if discount == 1 else (1 - discount**steps) / (1 - discount)
