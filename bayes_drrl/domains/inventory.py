"""Inventory: order stock before an uncertain demand."""

import numpy as np
from scipy.special import gammaln, softmax, xlogy

from bayes_drrl.posteriors.mdp import MDP
from bayes_drrl.support import checks

DISCOUNT = 0.95
CAPACITY, LARGEST_ORDER, LARGEST_DEMAND = 20, 10, 30
PRICE, UNIT_COST, ORDER_COST, HOLDING_COST = 4.99, 2.49, 0.49, 0.05


def model(rate: float = 10.0) -> MDP:
    """Stock 0…20, starting at 0, and orders 0…10, delivered as far as there is room.

    Demand comes after the delivery, and what cannot be met is lost.

    Args:
        rate: Of the Poisson demand, which is renormalised on 0…30.
    """
    demand = np.arange(LARGEST_DEMAND + 1)
    chance = softmax(xlogy(demand, checks.number("rate", rate)) - gammaln(demand + 1))
    stock, order, left = np.ogrid[: CAPACITY + 1, : LARGEST_ORDER + 1, : CAPACITY + 1]
    delivered = np.minimum(order, CAPACITY - stock)
    sold = stock + delivered - left
    at_least = np.cumsum(chance[::-1])[::-1]
    probability = np.where(left == 0, at_least[sold], chance[sold]) * (sold >= 0)
    cost = UNIT_COST * delivered + ORDER_COST * (delivered > 0) + HOLDING_COST * left
    return MDP.from_arrays(probability, PRICE * sold - cost, initial=stock.ravel() == 0)
