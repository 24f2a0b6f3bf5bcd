"""The peers, run through their public calls with the recipes of their own tutorials.

Each flow is returned as a function that pushes points forward from one real time to another.
"""

import contextlib
import io
import itertools
import tempfile

import anndata as ad
import numpy as np
import ot
import pandas as pd
import torch
from torchdiffeq import odeint


@contextlib.contextmanager
def _suppress_output():
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        yield


def _build_push_forward(field, times):
    """Both peers use the rank of a time point as its time, so real times are interpolated."""
    time_points = np.unique(times)
    ranks = np.arange(len(time_points))

    @torch.no_grad()
    def push_forward(x, start, end):
        span = torch.tensor(np.interp([start, end], time_points, ranks)).float()
        x = torch.as_tensor(x, dtype=torch.float32)
        return odeint(field, x, span, method="rk4", options={"step_size": 0.02})[-1].numpy()

    return push_forward


def fit_gaga(x):
    """Fit PHATE, and then the autoencoder of `mioflow` with its defaults."""
    import mioflow
    import phate

    with _suppress_output():
        return mioflow.fit_gaga(x, phate.PHATE(verbose=0).fit_transform(x))


def fit_mioflow(x, times, seed=0, autoencoder=None, device="cpu"):
    """Fit the flow of `mioflow` 0.1.14; the result works in the space of that flow."""
    import mioflow

    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 - the peer draws from the global generator
    obs = pd.DataFrame({"time_bin": times}, index=np.arange(len(x)).astype(str))
    with _suppress_output(), tempfile.TemporaryDirectory() as output_directory:
        model = mioflow.MIOFlow(
            ad.AnnData(obs=obs, obsm={"X_pca": x}),
            gaga_model=autoencoder,
            n_epochs=300,
            sample_size=100,
            lambda_energy=0.1,
            energy_time_steps=20,
            scheduler_type="cosine",
            debug_level="error",
            exp_dir=output_directory,
            use_cuda=device != "cpu",
        ).fit()
    push_forward = _build_push_forward(model.ode_model, times)
    mean, scale = model.mean_vals, model.std_vals
    return lambda points, *span: push_forward((points - mean) / scale, *span) * scale + mean


def fit_ot_cfm(x, times, seed=0):
    """Fit OT-CFM from `torchcfm` 1.0.7, for 10,000 steps."""
    from torchcfm.conditional_flow_matching import ExactOptimalTransportConditionalFlowMatcher
    from torchcfm.models import MLP

    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 - the peer draws from the global generator
    snapshots = [torch.as_tensor(x[times == t], dtype=torch.float32) for t in np.unique(times)]
    network = MLP(dim=x.shape[1], w=64, time_varying=True)
    matcher = ExactOptimalTransportConditionalFlowMatcher(sigma=0.1)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(10_000):
        inputs, velocities = [], []
        for rank, pair in enumerate(itertools.pairwise(snapshots)):
            batches = [cells[torch.randint(len(cells), (128,))] for cells in pair]
            t, position, velocity = matcher.sample_location_and_conditional_flow(*batches)
            inputs.append(torch.column_stack([position, t + rank]))
            velocities.append(velocity)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(network(torch.cat(inputs)), torch.cat(velocities)).backward()
        optimizer.step()
    return _build_push_forward(
        lambda t, y: network(torch.column_stack([y, t.expand(len(y))])), times
    )


FLOW_FITTERS = {"mioflow": fit_mioflow, "OT-CFM": fit_ot_cfm}


def solve_moscot(points, times, masses=None):
    """Return the plans of moscot's `TemporalProblem`, one for each interval.

    `masses` are the relative source weights of the cells; None gives uniform weights.
    """
    from moscot.problems.time import TemporalProblem

    obs = pd.DataFrame({"time": times, "mass": 1.0 if masses is None else masses})
    obs["mass"] /= obs.groupby("time")["mass"].transform("sum")
    obs = obs.astype({"time": "category"}).rename(index=str)
    with _suppress_output():
        problem = TemporalProblem(ad.AnnData(points, obs=obs, obsm={"X_pca": points}))
        # At the default of 1e-3, the solver stops at 2,000 iterations without converging.
        problem = problem.prepare("time", joint_attr="X_pca", a="mass").solve(epsilon=1e-2)
    intervals = itertools.pairwise(np.unique(times))
    return [np.asarray(problem[interval].solution.transport_matrix) for interval in intervals]


def solve_entropic_ot(points, times, masses=None, *, epsilon):
    """Return balanced plans as `solve_moscot` does; `epsilon` is relative to the median cost."""
    masses = np.ones(len(times)) if masses is None else masses
    plans = []
    for source, target in itertools.pairwise(times == time for time in np.unique(times)):
        cost = ot.dist(points[source].astype(float), points[target].astype(float))
        cost /= np.median(cost)
        # Row and column offsets leave the plan unchanged, and prevent underflow for outliers.
        cost -= cost.min(axis=1, keepdims=True)
        cost -= cost.min(axis=0)
        weights = masses[source] / masses[source].sum(), ot.unif(target.sum())
        plans.append(ot.sinkhorn(*weights, cost, epsilon, numItermax=10_000, stopThr=1e-5))
    return plans


def pull_back_fates(plans, times, indicators):
    """Return each cell's fraction of descendants by terminal state, shape (n_cells, n_states)."""
    descendants = indicators.astype(float)
    intervals = itertools.pairwise(times == time for time in np.unique(times))
    for (source, target), plan in reversed(list(zip(intervals, plans, strict=True))):
        descendants[source] = len(plan) * (plan @ descendants[target])
    return descendants / descendants.sum(axis=1, keepdims=True)
