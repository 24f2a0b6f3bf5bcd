import numpy as np
import pytest

import mioflow_sc as mf


def test_rows_are_target_genes(treatment):
    mf.tl.jacobian(treatment, ["Resist1", "Induced1"])
    _, drug = mf.pl.jacobian(treatment, time=2, show=False)
    table = mf.get.jacobian(treatment).query("arm == 'drug' and time == 2")
    expected = table.pivot_table("effect", "target", "source", observed=True)
    np.testing.assert_allclose(drug.images[0].get_array(), expected)
    with pytest.raises(ValueError, match="`time`"):
        mf.pl.jacobian(treatment, time=3)
