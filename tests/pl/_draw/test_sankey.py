import numpy as np
from matplotlib.figure import Figure

from mioflow_sc.pl._draw.sankey import SankeyColumn, draw_sankey


def test_ribbons_divide_nodes_in_proportion_to_flows():
    ax = Figure().subplots()
    columns = [
        SankeyColumn(0, np.array([4.0, 0.0]), ["$a$", "empty"], ["red", "blue"]),
        SankeyColumn(5, np.array([2.0, 6.0]), ["_b", "c"], ["green", "black"]),
    ]
    draw_sankey(ax, columns, [np.array([[1.0, 3.0], [0.0, 0.0]])])

    heights = np.array([node.get_height() for node in ax.patches])
    np.testing.assert_allclose(heights / heights[0], [1, 0.5, 1.5])
    ends = []
    for ribbon in ax.collections[0].get_paths():
        x, y = ribbon.vertices.T
        ends.append([np.ptp(y[x == x.min()]), np.ptp(y[x == x.max()])])
    np.testing.assert_allclose(ends / heights[0], [[0.25, 0.5], [0.75, 1.5]])
    assert {text.get_text() for text in ax.texts} == {"$a$", "_b", "c"}
    assert not any(text.get_parse_math() for text in ax.texts)


def test_overlapping_labels_prefer_larger_nodes():
    ax = Figure(figsize=(2, 1)).subplots()
    sizes = np.r_[np.ones(30), 2]
    draw_sankey(ax, [SankeyColumn(0, sizes, [str(i) for i in range(31)], ["red"] * 31)], [])
    labels = [text.get_text() for text in ax.texts]
    assert "30" in labels
    assert len(labels) < 8


def test_only_ambiguous_ribbons_are_hatched():
    ax = Figure().subplots()
    columns = [SankeyColumn(x, np.ones(2), ["", ""], ["red", "blue"]) for x in (0, 1)]
    flow = np.array([[0.7, 0.3], [0.0, 1.0]])
    draw_sankey(ax, columns, [flow], [np.array([[False, True], [True, False]])])
    ribbons, overlay = ax.collections
    assert (bool(ribbons.get_hatch()), bool(overlay.get_hatch())) == (False, True)
    (hatched,) = overlay.get_paths()
    np.testing.assert_array_equal(hatched.vertices, ribbons.get_paths()[1].vertices)
