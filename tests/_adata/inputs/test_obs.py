import numpy as np
import pandas as pd
import pytest

from mioflow_sc._adata.inputs.obs import read_groups


@pytest.mark.parametrize("dtype", [object, "string"])
def test_strings_are_in_natural_order(dtype, time_course):
    labels = np.arange(12).astype(str)
    adata = time_course(np.zeros((24, 1)), np.zeros(24))
    adata.obs["cluster"] = pd.array(np.tile(labels[::-1], 2), dtype)
    groups = read_groups(adata, "cluster")
    assert groups.names == list(labels)
    assert list(np.array(groups.names)[groups.codes]) == list(adata.obs["cluster"])


def test_categorical_keeps_its_order(time_course):
    labels = pd.Categorical(["1", "2", "10"], categories=["10", "2", "1"])
    adata = time_course(np.zeros((3, 1)), np.zeros(3), cluster=labels)
    assert read_groups(adata, "cluster").names == ["10", "2", "1"]
