"""Seeded fuzzing: the parser returns the times that the labels state, or raises ValueError."""

import random
from datetime import date, timedelta

import numpy as np

from mioflow_sc._adata.time.labels import parse_labels

# Templates for a number of hours, with the number of hours in their unit.
TEMPLATES = {
    **dict.fromkeys(["{}h", "{} hrs", "h{}", "hour_{}", "{}hpf", "{}-hour", "ZT{}"], 1),
    **dict.fromkeys(["D{}", "day {}", "Day_{}", "Day-{}", "Day.{}", "{}d", "{}dpf", "E{}"], 24),
    **dict.fromkeys(["{}th week", "wk{}", "Week={}"], 168),
}
CONTEXTS = ["{}"] * 4 + [" {} ", "WT_{}", "H9_{}", "K562-{}", "{}_rep1", "10x {} ctrl", "{}_P1"]
DATE_FORMATS = [
    *["%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%d/%m/%Y", "%m/%d/%Y"],
    *["%Y%m%d", "%y%m%d", "%d%m%y", "%m%d%Y", "%Y_%m_%d", "%d.%m.%Y", "%y-%m-%d", "D%y%m%d"],
]
TOKENS = [
    *"0125dhep.,-_ +:/([])",
    *["day", "to", "min", "dpi", "x", "th", "mar", "2024", "e308", "9" * 400, " days ", "00:00:00"],
    *["2024-03-01", ", ", "\u0663", "\u00bd", "\u00b2", "\u2212", "\n", "\x00", "y"],
]


def parse_or_none(labels, unit=None):
    try:
        values, _ = parse_labels(labels, unit)
    except ValueError:
        return None
    assert np.isfinite(values).all(), labels
    return values.tolist()


def test_generated_labels_give_their_times_or_raise():
    rng = random.Random(0)
    accepted_count = 0
    for _ in range(3000):
        templates = rng.sample(list(TEMPLATES), rng.choice([1, 1, 2]))
        context = rng.choice(CONTEXTS)
        step = rng.choice([1, 1, 0.5, 0.25])
        labels = []
        expected = []
        for multiple in rng.sample(range(60), rng.randint(2, 5)):
            template = rng.choice(templates)
            number = format(multiple * step, rng.choice(["g", "02g"]))
            label = context.format(template.format(number))
            labels.append(rng.choice([str, str.upper, str.lower])(label))
            expected.append(multiple * step * TEMPLATES[template])
        actual = parse_or_none(labels, "hours")
        assert actual in (None, expected), labels
        accepted_count += actual is not None
    assert accepted_count > 1500


def test_generated_dates_give_elapsed_days_or_raise():
    rng = random.Random(1)
    accepted_count = 0
    for _ in range(500):
        start = date(2015, 1, 1) + timedelta(rng.randrange(4000))
        days = [0, *rng.sample(range(1, 90), rng.randint(1, 4))]
        date_format = rng.choice(DATE_FORMATS)
        labels = [(start + timedelta(day)).strftime(date_format) for day in days]
        actual = parse_or_none(labels)
        assert actual in (None, days), labels
        accepted_count += actual is not None
    assert accepted_count > 100


def test_arbitrary_text_gives_order_independent_times_or_raises():
    rng = random.Random(2)
    accepted_count = 0
    for _ in range(2000):
        label_count = rng.randint(1, 2)
        labels = ["".join(rng.choices(TOKENS, k=rng.randint(0, 5))) for _ in range(label_count)]
        labels += rng.choice([[], ["0"], ["D3"], ["1min"]])
        values = parse_or_none(labels)
        assert parse_or_none(labels[::-1]) == (values and values[::-1]), labels
        accepted_count += values is not None
    assert accepted_count > 20
