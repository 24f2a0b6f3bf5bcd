import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mioflow_sc._adata.time.labels import AmbiguousLabelsError, parse_labels

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@pytest.mark.parametrize(
    ("labels", "values", "unit"),
    [
        ("0|2|20|-1.5|1e3|.5", [0, 2, 20, -1.5, 1000, 0.5], ""),
        ("D2|D10", [2, 10], "days"),
        ("day 0|Day_7| DAY  14 |d21|28 days|35-day", [0, 7, 14, 21, 28, 35], "days"),
        ("00h|12h|36 hrs", [0, 12, 36], "hours"),
        ("E8.25|E8.5|e10", [8.25, 8.5, 10], "days"),
        ("P2|P14|PND21", [2, 14, 21], "days"),
        ("3dpi|dpi 10|0", [3, 10, 0], "days"),
        ("0d|8h|1d|3d", [0, 8, 24, 72], "hours"),
        ("24hpf|2dpf", [24, 48], "hours"),
        ("30min|1h|1h30min|1d 2h", [30, 60, 90, 1560], "minutes"),
        ("0h|1d|Week 2", [0, 1, 14], "days"),
        ("6mo|2y", [6, 24], "months"),
        ("3m|18m", [3, 18], "m"),
        ("Day 00-03|Day 06\u201309|D12-D15|18 to 21 d", [1.5, 7.5, 13.5, 19.5], "days"),
        ("0-2h|2h-4h|12h-1d", [1, 3, 18], "hours"),
        ("270-330|330-390", [300, 360], ""),
        ("(-1.0, 1.0]|(1.0, 4.0]", [0, 2.5], ""),
        ("D-7|D-1|D0|D3", [-7, -1, 0, 3], "days"),
        ("day -2|day_-1|\u22123d|+2d", [-2, -1, -3, 2], "days"),
        ("Day-0|Day-2|Day-10", [0, 2, 10], "days"),
        ("Day.2|Day.10", [2, 10], "days"),
        ("X0|X2|X10", [0, 2, 10], ""),
        ("T0|t=2|time point 10", [0, 2, 10], ""),
        ("WT_D2|WT_D10", [2, 10], "days"),
        ("ctrl-2h|ctrl-10h", [2, 10], "hours"),
        ("10x_d2_rep1|10x_d10_rep1", [2, 10], "days"),
        ("3 days post infection|10 days post infection", [3, 10], "days"),
        ("HH4|HH10", [4, 10], "stages"),
        ("9th week post-fertilization stage|12th week post-fertilization stage", [9, 12], "weeks"),
        ("1st day|2nd day|3rd day|21st day", [1, 2, 3, 21], "days"),
        ("3-month-old stage|2-year-old stage", [3, 24], "months"),
        ("Carnegie stage 09|Carnegie stage 13", [9, 13], "stages"),
        ("H9_D0|H9_D3", [0, 3], "days"),
        ("E14-day2|E14-day10", [2, 10], "days"),
        ("D0_H1|D3_H1", [0, 3], "days"),
        ("H9_0h|H9_24h", [0, 24], "hours"),
        ("K562-6h|K562-2d", [6, 48], "hours"),
        ("E40|E50|E95|E105", [40, 50, 95, 105], "days"),
        ("E3|E15|E18", [3, 15, 18], "days"),
        ("D1|D2|D5|D10|D15|D25", [1, 2, 5, 10, 15, 25], "days"),
        ("D0|D1|D3|D35", [0, 1, 3, 35], "days"),
        ("10800|21600|100800", [10800, 21600, 100800], ""),
        ("720|1020|1110", [720, 1020, 1110], ""),
        ("2010|2012", [2010, 2012], ""),
        ("2024-02-28|2024-03-01", [0, 2], "days"),
        ("2024/02/28|2024/3/1|2024.03.04", [0, 2, 5], "days"),
        ("28 Feb 2024|1 Mar 2024|04-Mar-2024|March 5th, 2024|06MAR2024", [0, 2, 5, 6, 7], "days"),
        ("2023-12|2024-01|March 2024", [0, 31, 91], "days"),
        ("2024-03-01 9:00 AM|2024-03-01T15:00", [0, 6], "hours"),
        ("0 days 06:00:00|1 days|-1 days +18:00:00", [6, 24, -6], "hours"),
    ],
)
def test_unambiguous_labels_are_parsed(labels, values, unit):
    actual, actual_unit = parse_labels(labels.split("|"))
    assert (actual.tolist(), actual_unit) == (values, unit)


@pytest.mark.parametrize(
    "labels",
    [
        *["E18|P0", "24hpf|3dpi", "E8|3d", "2|D4", "T1|2h", "30m|1h", "0|2024-01-01"],
        *["8h|8h_rm", "WT_D2|KO_D4", "D2_rep1|D2_rep2", "E8.5a|E8.5b", "12h|24h+", "5|> 650"],
        *["iPSC|D2", "Untreated|2h|4h", "mixed|1|2", "early|late", "True|False"],
        *["2cell|4cell|8cell", "sample1|sample2", "S1|S2", "5uM|10uM", "1st|2nd"],
        *["0,5|1,5", "1,5h|2,5h", "D1,5|D2,5", "500|1,000", "E8_5|E9_5", "E8p5|E9p5", "1/2d|1/4d"],
        *["E775|E85", "D0|D05|D1", "D.5|D1", "Day.00.03|Day.06.09", "12:30|13:00"],
        *["Day-1|Day-3", "D0|D-2|D-7", "Day 0|Day-2|Day 7", "- 2d|- 4d", "2d before|7d before"],
        *["D0-1|D0-2", "D2-1|D4-1", "D1_12h|D2_12h", "2d_6h|4d_6h", "1d 48h|2d 48h", "2h 1d|3h 1d"],
        *["20240131|20240201", "01/02/2024|03/02/2024", "2024-13-01|2024-01-01", "1e999|1"],
        *["E9|E95|E10|E105", "E95|E10", "E9.5|E105", "E12|E125|E15", "E65|E75|E85", "E9|E100"],
        *["D2|D25|D3|D35", "Day-3|d10", "9|95|10|105"],
        *["240228|240301|240315", "202312|202401", "28022024|1032024", "022824|030124"],
        *["0228|0301", "1128|1205", "2312|2401", "X240228|X240301", "202403010900|202403011500"],
        *["1 Mar|4 Mar", "1 Mar 24|4 Mar 24", "2024/13/01|2024/01/01", "30 Feb 2024|1 Mar 2024"],
        *["2024-03-01 09:00|2024-03-01 15:00+09:00", "999999999999 days 00:00:00|1 days"],
        *["H9_D0|H1_D3", "P1_D0|P2_D0", "t0_5h|t0_25h", "D5_P1|D5_P2", "D2\u00b2|D3"],
    ],
)
def test_ambiguous_labels_raise(labels):
    with pytest.raises(AmbiguousLabelsError):
        parse_labels(labels.split("|"))


HOURS_PER_TEMPLATE = {
    "{}h": 1,
    "{} Hours": 1,
    "hr_{}": 1,
    "D{}": 24,
    " day {} ": 24,
    "{}d": 24,
    "wk {}": 168,
}
quarters = st.integers(0, 4000).map(lambda n: n / 4)


@seeded
@given(
    st.lists(
        st.tuples(quarters, st.sampled_from(list(HOURS_PER_TEMPLATE)), st.booleans()), min_size=2
    )
)
def test_mixed_spellings_preserve_spacing(entries):
    labels = [
        (template.upper() if is_upper else template).format(f"{n:g}")
        for n, template, is_upper in entries
    ]
    values, _ = parse_labels(labels, "hours")
    np.testing.assert_allclose(
        values, [n * HOURS_PER_TEMPLATE[template] for n, template, _ in entries]
    )


@seeded
@given(st.sets(st.integers(-30, 30), min_size=2), st.sampled_from(["D{}", "day {}", "{}h", "{}"]))
def test_negative_times_are_correct_or_raise(numbers, template):
    numbers = list(numbers)
    if template == "D{}" and max(numbers) <= 0:
        with pytest.raises(AmbiguousLabelsError, match="minus sign"):
            parse_labels([template.format(n) for n in numbers])
    else:
        assert parse_labels([template.format(n) for n in numbers])[0].tolist() == numbers


def test_importing_the_parser_does_not_load_torch():
    code = "import sys, mioflow_sc._adata.time.labels; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "mioflow_sc._adata.time.parsing" in modules
    assert "torch" not in modules
