import inspect

import matplotlib.pyplot as plt
import pytest

import mioflow_sc as mf
from mioflow_sc.pl._draw.axes import create_axes
from mioflow_sc.pl._draw.output import finalize_figure


@pytest.fixture
def figdir(tmp_path, set_scanpy_settings):
    set_scanpy_settings(figdir=tmp_path / "figures")
    set_scanpy_settings(file_format_figs="svg")
    return tmp_path / "figures"


@pytest.mark.parametrize(
    ("ax", "show", "autoshow", "n_shown"),
    [
        (None, None, True, 1),
        (None, None, False, 0),
        (None, False, True, 0),
        ("user", None, True, 0),
        ("user", True, False, 1),
    ],
)
def test_axes_are_returned_unless_shown(
    monkeypatch, set_scanpy_settings, ax, show, autoshow, n_shown
):
    calls = []
    monkeypatch.setattr(plt, "show", lambda: calls.append(1))
    set_scanpy_settings(autoshow=autoshow)
    axes = create_axes(1)
    assert finalize_figure(axes, "plot", ax=ax, show=show, save=None) == (None if n_shown else axes)
    assert len(calls) == n_shown


@pytest.mark.parametrize(
    ("save", "autosave", "expected"),
    [
        (None, False, []),
        (False, True, []),
        (None, True, ["plot.svg"]),
        (True, False, ["plot.svg"]),
        ("_day1.5", False, ["plot_day1.5.svg"]),
        ("_a.png", False, ["plot_a.png"]),
        (".pdf", False, ["plot.pdf"]),
    ],
)
def test_file_name_follows_scanpy_settings(figdir, set_scanpy_settings, save, autosave, expected):
    set_scanpy_settings(autosave=autosave)
    finalize_figure(create_axes(1), "plot", ax=None, show=False, save=save)
    assert [path.name for path in figdir.glob("*")] == expected
    assert bool(plt.get_fignums()) == (not expected)


def test_path_saves_figure_of_given_axes_and_leaves_it_open(fitted_two_lineages, tmp_path):
    figure, ax = plt.subplots()
    plt.figure()
    mf.pl.trajectories(fitted_two_lineages, ax=ax, save=tmp_path / "new" / "figure.svg")
    assert 'id="mean_paths"' in (tmp_path / "new" / "figure.svg").read_text()
    assert plt.fignum_exists(figure.number)


@pytest.mark.parametrize("name", mf.pl.__all__)
def test_every_plot_accepts_save(name):
    assert inspect.signature(getattr(mf.pl, name)).parameters["save"].default is None
