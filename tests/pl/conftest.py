import pytest
import scanpy as sc


@pytest.fixture(scope="session")
def get_artists():
    """Return a function that lists the children of `ax` with a given `gid`."""
    return lambda ax, gid: [artist for artist in ax.get_children() if artist.get_gid() == gid]


@pytest.fixture(scope="session")
def get_legend_texts():
    """Return a function that renders the figure of `ax` and lists its legend labels."""

    def get_texts(ax):
        ax.figure.canvas.draw()
        return [text.get_text() for text in ax.get_legend().get_texts()]

    return get_texts


@pytest.fixture(scope="session")
def get_y_labels():
    """Return a function that lists the y tick labels of `ax`."""
    return lambda ax: [label.get_text() for label in ax.get_yticklabels()]


@pytest.fixture
def set_scanpy_settings():
    """Return a function that assigns `scanpy.settings` for one test.

    `monkeypatch` cannot restore them, because they are properties of a metaclass in scanpy 1.11.
    """
    previous = {}

    def assign(**settings):
        for name, value in settings.items():
            previous.setdefault(name, getattr(sc.settings, name))
            setattr(sc.settings, name, value)

    yield assign
    assign(**previous)
