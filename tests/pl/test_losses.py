import numpy as np

import mioflow_sc as mf


def test_every_stored_loss_is_drawn_once(treatment, get_artists, get_legend_texts):
    axes = mf.pl.losses(treatment, show=False)
    curves = {ax.get_title().lower(): get_artists(ax, "steps") for ax in axes}
    for term in ("distance", "reconstruction"):
        (line,) = curves.pop(term)
        assert np.array_equal(line.get_ydata(), treatment.uns["X_gae"][f"{term}_loss"])
    history = treatment.uns["mioflow"]["history"]
    assert set(curves) == set(history["term"])
    for term, lines in curves.items():
        stored = history.loc[history["term"] == term, "loss"]
        assert np.array_equal(np.sort(np.hstack([e.get_ydata() for e in lines])), np.sort(stored))
        steps = np.hstack([line.get_xdata() for line in lines[::2]])
        assert np.array_equal(steps, np.arange(len(steps)))
    assert [get_legend_texts(ax) for ax in axes if ax.get_legend()] == [["control", "drug"]]
