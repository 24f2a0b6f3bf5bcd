import anndata as ad
import pandas as pd
import pytest

from mioflow_sc._adata.time.axis import read_time_axis


def make_adata(times, key="t"):
    obs = pd.DataFrame({key: times})
    return ad.AnnData(obs=obs.set_axis(obs.index.astype(str)))


def read_axis(times, time_map=None):
    return read_time_axis(make_adata(times), "t", time_map)


def read_cell_times(times, time_map=None):
    return read_axis(times, time_map).get_cell_times(make_adata(times)).tolist()


def get_error_message(adata, time_map=None):
    with pytest.raises(ValueError, match=r"obs\['t'\]") as error_info:
        read_time_axis(adata, "t", time_map)
    return str(error_info.value)


def run_suggested_fix(adata):
    """Execute the last line of the error message, and return the resulting namespace."""
    namespace = {"adata": adata, "pd": pd}
    exec(get_error_message(adata).splitlines()[-1].strip(), namespace)
    return namespace
