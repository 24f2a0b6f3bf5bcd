"""The type of an argument that names one time."""

from __future__ import annotations

from datetime import date, timedelta
from typing import TypeAlias

import numpy as np
import pandas as pd

#: A number in the unit of the time axis, or a value of a time column.
TimeLike: TypeAlias = (
    str | float | bool | date | timedelta | np.datetime64 | np.timedelta64 | pd.Period | pd.Interval
)
