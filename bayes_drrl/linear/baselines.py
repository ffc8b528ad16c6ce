"""The methods that DRVI-L is compared with. Their results have `q_values` and `act`."""

from bayes_drrl.linear.projected import rapi, rta
from bayes_drrl.linear.rfqi import FittedQ, rfqi

__all__ = ["FittedQ", "rapi", "rfqi", "rta"]
