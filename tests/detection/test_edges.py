import numpy as np
from scipy.special import i0e

from radjax.detection.edges import compute_scaled_bessel


def test_the_closed_form_is_bessels_function():
    x = np.r_[0, np.geomspace(1e-3, 1e5, 400)]
    np.testing.assert_allclose(compute_scaled_bessel(x), i0e(x), rtol=6e-3)
