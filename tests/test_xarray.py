import dask
import numpy as np
import pytest
import xarray as xr
from helpers import QUICK, quick_fused, refuse_to_compute

from blackrubby_dask import bootstrap


def grid(steps=30, seed=0):
    rng = np.random.default_rng(seed)
    coords = {"time": np.arange(steps) + 100 * seed, "lat": np.linspace(-60, 60, 20), "lon": np.arange(40.0)}
    X = xr.Dataset(
        {
            "heat": (("time", "lat", "lon"), rng.random((steps, 20, 40))),
            "height": (("lon", "lat"), rng.random((40, 20))),
            "season": ("time", rng.random(steps)),
        },
        coords,
    )
    return X, X.heat * X.height + X.season**2 + 0.01 * rng.standard_normal((steps, 20, 40))


X, y = grid()
TABLE = X.to_dataframe(["time", "lat", "lon"])
FORMS = {
    "in memory": lambda: (X, y),
    "chunked": lambda: (X.transpose("lon", "time", "lat").chunk(lon=15, time=7), y.chunk(lat=6)),
    "reordered": lambda: (X.isel(lat=slice(None, None, -1)).chunk(time=11), y),
    "feature dimension": lambda: (
        X.to_dataarray("band").transpose("lat", "band", ...).chunk(band=2, lat=9),
        y,
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["fused", "stagewise"])
def test_a_grid_gives_the_model_of_its_table(name, form):
    inputs, target = FORMS[form]()
    expected = y.copy(
        data=QUICK[name]().fit(TABLE, y.values.ravel()).predict(TABLE).to_numpy().reshape(y.shape)
    )
    predicted = QUICK[name]().fit(inputs, target).predict(inputs)
    assert (predicted.chunks is None) == (form == "in memory")
    xr.testing.assert_allclose(predicted.transpose(*y.dims).reindex_like(y), expected, atol=1e-7)


@pytest.mark.parametrize("store", ["netcdf", "zarr"])
@pytest.mark.filterwarnings("ignore")
def test_a_masked_grid_from_a_file(tmp_path, store):
    masked = X.assign(height=X.height.where(X.height > 0.3), y=y)
    getattr(masked, f"to_{store}")(tmp_path / "grid")
    opened = xr.open_dataset(
        tmp_path / "grid", engine=store.replace("netcdf", "netcdf4"), chunks={"time": 10}
    )
    weights = np.cos(np.deg2rad(opened.lat))
    model = quick_fused(nan_policy="omit").fit(opened.drop_vars("y"), opened.y, weights)
    assert model.n_omitted_ == 30 * (X.height <= 0.3).sum()
    result = bootstrap(model, opened.drop_vars("y"), opened.y, 5, groups=opened.time)

    new, truth = grid(4, seed=1)
    new = new.assign(height=new.height.where(new.height > 0.3)).chunk(time=1)
    with dask.config.set(scheduler=refuse_to_compute):
        lazy = [model.predict(new), model.predict_interval(new)[1], result.predict(new)["median"]]
    for predicted in lazy:
        xr.testing.assert_allclose(predicted, truth.where(new.height.notnull()), atol=0.1)


def test_grids_that_do_not_match_are_refused():
    with pytest.raises(ValueError, match=r"coordinates along \['time'\]"):
        quick_fused().fit(X, y[1:])
    with pytest.raises(ValueError, match="Name it 'feature'"):
        quick_fused().fit(X.heat, y[:, 0, 0].drop_vars(["lat", "lon"]))
