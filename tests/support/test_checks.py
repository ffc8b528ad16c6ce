import numpy as np
import pytest

from bayes_drrl.support import checks
from bayes_drrl.support.extras import optional


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        (checks.number, [0, 2.5, np.float32(1)], [-1, np.nan, np.inf, "1", None]),
        (checks.level, [1e-300, 0.5], [0, 1, 95, np.nan, "0.5"]),
        (checks.whole, [1, np.int8(7)], [0, 2.0, True, "3"]),
    ],
)
def test_a_check_passes_good_values_on_and_names_bad_ones(check, good, bad):
    assert [check("size", value) for value in good] == good
    for value in bad:
        with pytest.raises(ValueError, match=f"size must .* not {value!r}"):
            check("size", value)


def test_a_request_past_the_memory_limit_is_refused_with_its_remedy():
    checks.fits_in_memory("The table", checks.MEMORY_LIMIT, "Ask for less.")
    with pytest.raises(ValueError, match=r"The table would take 1,024.0 GiB.*Ask for less"):
        checks.fits_in_memory("The table", 2**40, "Ask for less.")


def test_items_are_shown_as_the_user_wrote_them():
    assert checks.show((np.int64(3), np.str_("left"))) == "(3, 'left')"
    assert checks.show_some(range(10**9), most=3) == "0, 1, 2, …"


def test_a_missing_package_names_its_extra():
    assert optional("numpy", "gym") is np
    with pytest.raises(ImportError, match=r"\[gym\]"):
        optional("bayes_drrl.not_there", "gym")
