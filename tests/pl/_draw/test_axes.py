from itertools import pairwise

import numpy as np

from mioflow_sc._adata.time.axis import read_time_axis
from mioflow_sc.pl._draw.axes import create_axes, set_time_axis


def test_every_time_has_tick_and_labels_do_not_overlap(time_course):
    hours = [0, 1, 2, 6, 12, 24, 48, 96]
    (ax,) = create_axes(1)
    set_time_axis(
        ax, read_time_axis(time_course(np.zeros((8, 2)), [f"{h}h" for h in hours]), "time")
    )
    ax.figure.canvas.draw()
    assert sorted([*ax.get_xticks(), *ax.get_xticks(minor=True)]) == hours
    boxes = [tick.get_window_extent() for tick in ax.get_xticklabels()]
    assert len(boxes) >= 4
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
    assert ax.get_xlabel() == "Time (hours)"
