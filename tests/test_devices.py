import numpy as np
import pytest

from radjax import devices


@pytest.mark.parametrize("empty_tree", [(), None, {}])
@pytest.mark.parametrize("example_count", [4, 5])
def test_over_examples_accepts_shared_argument_without_leaves(empty_tree, example_count):
    x, y = np.arange(example_count * 3.0).reshape(example_count, 3), np.arange(example_count)
    compiled = devices.compile_data_parallel(lambda _, pair: pair[0].sum(1) + pair[1])
    assert np.array_equal(devices.gather_device_results(compiled(empty_tree, (x, y))), x.sum(1) + y)
