import gc
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.animation import FuncAnimation
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from PIL import Image

import mioflow_sc as mf


def test_cells_move_at_true_speed_in_lineage_colors(fitted_two_lineages, get_artists):
    fitted_two_lineages.uns["lane_colors"] = ["#ff0000", "#0000ff"]
    ax = Figure(figsize=(2, 2)).subplots()
    frames = {}
    result = mf.pl.animation(fitted_two_lineages, groupby="lane", n_frames=3, n_paths=40, ax=ax)
    (markers,) = get_artists(ax, "moving_cells")
    ax.figure.canvas.mpl_connect(
        "draw_event", lambda _: frames.update({ax.get_title(): np.array(markers.get_offsets())})
    )
    result.to_jshtml()
    assert list(frames) == ["Time: 0.00", "Time: 2.00", "Time: 4.00"]
    coordinates = np.array(list(frames.values()))
    assert coordinates.shape == (3, 40, 2)
    np.testing.assert_allclose(coordinates[..., 0].mean(axis=1), [0, 2, 4], atol=0.3)
    expected_colors = np.where(coordinates[-1, :, 1] > 0, "#0000ff", "#ff0000")
    assert list(map(to_hex, markers.get_facecolors())) == list(expected_colors)


def test_save_writes_gif_and_notebook_repr_embeds_frames(
    fitted_two_lineages, tmp_path, set_scanpy_settings
):
    set_scanpy_settings(figdir=tmp_path)
    result = mf.pl.animation(fitted_two_lineages, n_frames=3, fps=10, save="_test.gif")
    assert isinstance(result, FuncAnimation)
    with Image.open(tmp_path / "animation_test.gif") as image:
        assert (image.n_frames, image.info["duration"]) == (3, 100)
    assert result._repr_html_().count("data:image/png") == 3
    assert not plt.get_fignums()


def test_unrendered_animation_is_deleted_without_warning(fitted_two_lineages):
    mf.pl.animation(fitted_two_lineages, n_paths=5)
    gc.collect()


@pytest.mark.parametrize("options", [{"n_frames": 10**9}, {"fps": 0}, {"save": Path("cells.mp4")}])
def test_invalid_arguments_raise(fitted_two_lineages, options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}`"):
        mf.pl.animation(fitted_two_lineages, **options)
