from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import numpy as np

from mioflow_sc._adata.inputs.design import Condition, Design
from mioflow_sc._adata.inputs.expression import Genes
from mioflow_sc._adata.store.contrasts import CONTRASTS_PART, ContrastsRecord
from mioflow_sc._adata.store.flow import FLOW_KEY
from mioflow_sc._adata.store.serialization import prepare_output, write_record
from mioflow_sc._analysis.contrast_design import Unit
from mioflow_sc._analysis.contrast_features import read_contrast_features
from mioflow_sc._analysis.contrasts import compute_contrasts
from mioflow_sc._analysis.fitted_model import load_model
from mioflow_sc._analysis.transitions import resolve_chain_options
from mioflow_sc._api import public_function
from mioflow_sc._logging import logger
from mioflow_sc._validation import Bounds, Label
from mioflow_sc.core.runtime.device import Device, resolve_device

if TYPE_CHECKING:
    from anndata import AnnData


@public_function
def compare_conditions(
    adata: AnnData,
    reference: Label,
    *,
    genes: Genes | None = None,
    arm: Label | Sequence[Label] | None = None,
    unit: Unit | None = None,
    alpha: Annotated[float, Bounds(0, 0.5, exclude_lower=True)] = 0.05,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    device: Device = "auto",
    key: str = FLOW_KEY,
    copy: bool = False,
) -> AnnData | None:
    """Test which genes differ from a reference arm, by how much, and from which time point.

    The tests use measured expression at the time points that both arms have, apart from a shared
    baseline. The model is used only to split each difference into selection between lineages and
    change within them. See :doc:`/conditions`.

    Parameters
    ----------
    adata
        The cells, after :func:`~mioflow_sc.tl.mioflow` with a `condition_key`.
    reference
        The arm that the others are compared with.
    genes
        The genes to test, and numeric columns of `obs` or of a table in `obsm`, such as signature
        scores. None selects all genes.
    arm
        The arms to compare with `reference`. None selects all others.
    unit
        The independent unit of the tests. None selects `"replicate"` if the fit had a `sample_key`,
        and otherwise `"cell"`, which cannot distinguish a treatment from a batch effect.
    alpha
        The false discovery rate for `onset_time`. Intervals have the confidence level `1 - alpha`.
    layer
        The layer to read instead of `X`.
    use_raw
        Whether to read `.raw`. None does so if it exists and `layer` is None.
    gene_symbols
        The column of `var` with the gene names. None uses that of `tl.decode_genes`.
    device
        `"cpu"`, `"cuda"`, or `"auto"` for CUDA if a GPU is available.
    key
        The key of the flow in `uns`.
    copy
        Return a modified copy instead of writing to `adata`.

    Returns
    -------
    The copy if `copy=True`, else None. It sets

    `uns[key]["contrasts"]`
        The latest result, which :func:`~mioflow_sc.get.condition_contrasts` returns as a table.

    Examples
    --------
    >>> adata.obs["arm"] = np.resize(["control", "drug"], adata.n_obs)
    >>> mf.tl.mioflow(adata, "day", condition_key="arm")
    >>> mf.tl.compare_conditions(adata, "control")
    >>> adata.uns["mioflow"]["contrasts"]["reference"]
    'control'
    """
    fit = load_model(adata, key)
    design = fit.design
    reference_arm, arms = _select_arms(design, reference, arm)
    if unit == "replicate" and design.sample_key is None:
        raise ValueError(
            "unit='replicate' requires a fit with replicates, found sample_key=None. Run "
            "`mf.tl.mioflow` with `sample_key`, or pass unit='cell'."
        )
    unit = unit or ("cell" if design.sample_key is None else "replicate")
    options = resolve_chain_options(adata, key, None, None, device=resolve_device(device))
    features = read_contrast_features(
        fit, key, genes, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols
    )
    table = compute_contrasts(
        fit, features, arms, reference_arm, unit=unit, alpha=alpha, options=options
    )
    if unit == "replicate":
        logger.info("The unit of the tests is the replicate, from obs[%r].", design.sample_key)
    else:
        logger.warning(
            "The unit of the tests is the cell, so the p-values ignore variation between samples. "
            "Testing replicates requires `sample_key` in `mf.tl.mioflow`."
        )

    adata = prepare_output(adata, copy=copy)
    record = ContrastsRecord(table, reference_arm.name, alpha, features.dependencies)
    write_record(adata, key, record, part=CONTRASTS_PART)
    return adata if copy else None


def _select_arms(
    design: Design, reference: Label, arm: Label | Sequence[Label] | None
) -> tuple[Condition, list[Condition]]:
    """Return the reference arm, and the arms to compare with it."""
    if len(design.arms) < 2:
        raise ValueError(
            f"Expected a fit with at least 2 arms, found {len(design.arms)}. Run `mf.tl.mioflow` "
            "with `condition_key`."
        )
    reference_arm = design.get_arm(reference)
    if arm is None:
        return reference_arm, [each for each in design.arms if each is not reference_arm]
    names = dict.fromkeys(map(str, np.atleast_1d(np.array(arm, object))))
    if not names or reference_arm.name in names:
        raise ValueError(
            f"Expected `arm` to name arms other than reference={reference!r}, found {arm!r}."
        )
    return reference_arm, [design.get_arm(name) for name in names]
