"""From concentrations after a dose to a form, and to each subject's rates with their errors."""

import numpy as np
import pandas as pd

from blackrubby_dask import FormulaRegressor, RubbyRegressor

# A simulated study: twelve subjects, each with a dose and rates of their own.
rng = np.random.default_rng(0)
subjects = pd.DataFrame(
    {
        "subject": range(1, 13),
        "dose": rng.uniform(3, 6, 12),
        "ka": rng.lognormal(0.4, 0.25, 12),
        "ke": rng.lognormal(-2.4, 0.15, 12),
    }
)
study = subjects.merge(pd.Series([0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24], name="time"), how="cross")
level = study.eval("dose / 0.47 * ka / (ka - ke) * (exp(-ke * time) - exp(-ka * time))")
level = (level + rng.normal(0, 0.25, len(study))).rename("level")

# The search shows the shape: the dose, times a quick rise and a slow decay.
search = RubbyRegressor(units={"dose": "mg/kg", "time": "hour"}, target_units="mg/L")
print(search.fit(study[["dose", "time"]], level, groups=study["subject"]))

# That is the one-compartment model, whose constants have meanings.
model = FormulaRegressor(
    "dose/V * ka/(ka - ke) * (exp(-ke*time) - exp(-ka*time))",
    start={"ka": 1, "ke": 0.1},
    per={"ka": "subject", "ke": "subject"},
)
model.fit(study[["dose", "time", "subject"]], level, groups=study["subject"])
print(model.constants_.round(3))
