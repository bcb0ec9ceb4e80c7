"""ewstools and scikit-learn as the other side of the early warnings. Needs `pip install ewstools scikit-learn`.

python warning_peer.py write FOLDER   writes indicators.csv and forecasts.csv, which tests/data/ holds
python warning_peer.py time FILE      writes a long series to FILE, and times ewstools on it
"""

import importlib
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# By name, so that this file's types can be checked where they are not installed.
ewstools, pandas, signal, isotonic, metrics = map(
    importlib.import_module, ["ewstools", "pandas", "scipy.signal", "sklearn.isotonic", "sklearn.metrics"]
)

WINDOW, TREND = 8, 6
Values = NDArray[np.float64]


def slowing(count: int) -> Values:
    """A series that drifts, and forgets its past ever more slowly."""
    values = np.random.default_rng(1).normal(size=count)
    for place in range(1, count):
        values[place] += 0.9 * place / count * values[place - 1]
    return np.round(values + np.linspace(5, 2, count), 3)


def watched(values: Values, window: int) -> Any:  # noqa: ANN401
    series = ewstools.TimeSeries(values)
    series.compute_var(rolling_window=window)
    series.compute_auto(rolling_window=window, lag=1)
    return series


def indicators(values: Values) -> list[dict[str, float]]:
    """Each row as ewstools gives it. `_all` is the trend of all so far, and `_detrended` of a detrended window."""
    series, rows = watched(values, WINDOW), []
    for t, m in enumerate(values):
        row = {"t": t, "m": m}
        if t >= WINDOW + TREND - 2:
            own = values[t + 1 - WINDOW : t + 1]
            row |= {"mean": own.mean(), "slope": np.polyfit(np.arange(WINDOW), own, 1)[0]}
            detrended = watched(signal.detrend(own), WINDOW)
            for theirs, ours in [("variance", "variance"), ("ac1", "autocorrelation")]:
                row |= {ours: series.ews[theirs][t], f"{ours}_detrended": detrended.ews[theirs].iloc[-1]}
                for first, ending in [(t + 1 - TREND, ""), ("earliest", "_all")]:
                    series.compute_ktau(tmin=first, tmax=t)
                    row[f"{ours}_trend{ending}"] = series.ktau[theirs]
        rows.append(row)
    return rows


def forecasts() -> dict[str, Any]:
    """Scores with many ties. The odd chains calibrate them, and the even ones are scored."""
    rng, chain = np.random.default_rng(2), np.arange(80)
    score = np.round(2 * rng.normal(size=80)) / 2
    soon, is_odd = (score + rng.normal(size=80) > 0.3).astype(int), chain % 2 == 1
    score[::8] += 0.125
    rho = isotonic.IsotonicRegression(out_of_bounds="clip").fit(score[is_odd], soon[is_odd]).predict(score)
    auc, brier = metrics.roc_auc_score(soon, score), metrics.brier_score_loss(soon[~is_odd], rho[~is_odd])
    return {"chain": chain, "score": score, "soon": soon, "calibrated": rho, "auc": auc, "brier": brier}


def write(folder: str) -> None:
    for name, table in [("indicators", indicators(slowing(36))), ("forecasts", forecasts())]:
        pandas.DataFrame(table).fillna(0).to_csv(Path(folder, f"{name}.csv"), index=False, float_format="%.10g")


def timed(path: str) -> None:
    values = slowing(100_000)
    pandas.DataFrame({"m": values}).to_csv(path, index_label="t")
    start = time.perf_counter()
    series = watched(values, 1000)
    series.compute_ktau()
    print(f"{time.perf_counter() - start:.2f} s", series.ews.iloc[-1].to_dict(), series.ktau)


if __name__ == "__main__":
    {"write": write, "time": timed}[sys.argv[1]](sys.argv[2])
