import joblib
import pytest
from helpers import QUICK, quick_fused, wavy
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from blackrubby_dask.base import INAPPLICABLE_CHECKS


@parametrize_with_checks(
    [*(make() for make in QUICK.values()), quick_fused(bandwidth=0, use_symbolic=False)],
    expected_failed_checks=lambda _: INAPPLICABLE_CHECKS,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", QUICK)
def test_pipelines_and_cross_validation(name):
    assert cross_val_score(make_pipeline(StandardScaler(), QUICK[name]()), *wavy(300), cv=3).min() > 0.85


@pytest.mark.xdist_group("cluster")
def test_grid_search_on_the_dask_backend(client):
    with joblib.parallel_config(backend="dask"):
        search = GridSearchCV(quick_fused(use_symbolic=False), {"alpha": [1e-3, 1e6]}, cv=3, n_jobs=-1).fit(
            *wavy(9000)
        )
    assert search.best_params_ == {"alpha": 1e-3} and search.best_score_ > 0.95
