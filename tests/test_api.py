import inspect
import io
import logging
import pickle

import pandas as pd
import pytest
import scanpy as sc

import mioflow_sc as mf
from mioflow_sc._api import public_function
from mioflow_sc._logging import logger
from mioflow_sc.core.runtime.threads import get_thread_count


@public_function
def log_messages():
    logger.info("info message")
    logger.warning("warning message")


@pytest.fixture(autouse=True)
def _restore_scanpy_settings():
    previous = {name: getattr(sc.settings, name) for name in ("verbosity", "logfile", "n_jobs")}
    yield
    for name, value in previous.items():
        if getattr(sc.settings, name) != value:
            setattr(sc.settings, name, value)


def test_signature_docstring_and_pickling_are_preserved():
    assert "n_landmarks" in inspect.signature(mf.tl.phate).parameters
    assert "PHATE" in mf.tl.phate.__doc__
    assert pickle.loads(pickle.dumps(mf.tl.phate)) is mf.tl.phate


def test_annotation_imported_under_type_checking_is_enforced():
    with pytest.raises(TypeError, match="`adata` to be AnnData, found DataFrame"):
        mf.tl.phate(pd.DataFrame({"a": [1]}))


def test_unknown_keyword_names_the_function():
    with pytest.raises(TypeError, match=r"phate\(\).*'knn'"):
        mf.tl.phate(None, knn=5)


@pytest.mark.parametrize(
    ("verbosity", "expected"), [(0, ""), (3, "info message\nwarning message\n")]
)
def test_logger_follows_scanpy_verbosity(verbosity, expected, monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])  # as in a program without a logging setup
    sc.settings.logfile = stream = io.StringIO()
    sc.settings.verbosity = verbosity
    log_messages()
    assert stream.getvalue() + capsys.readouterr().err == expected
    assert logger.level == logging.NOTSET
    assert not logger.handlers


def test_explicit_logger_level_overrides_scanpy_verbosity(caplog):
    sc.settings.verbosity = 0
    with caplog.at_level(logging.INFO, logger.name):
        log_messages()
    assert "info message" in caplog.text


def test_thread_count_follows_scanpy_n_jobs(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("mioflow_sc.core.runtime.threads.cpu_count", lambda: 6)
    sc.settings.n_jobs = 3
    assert public_function(get_thread_count)() == 3
    assert get_thread_count() == 6
