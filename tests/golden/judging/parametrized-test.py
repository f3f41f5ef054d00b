import pytest

import gadget


@pytest.mark.parametrize("size", [pytest.param(2, id="two"), 3])
def test_window(size):
    assert len(gadget.window(size)) == size
