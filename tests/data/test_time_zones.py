import numpy as np
import pandas as pd
import pytest

from keras_incnn.data import read

# Summer time begins at the fifth.
CLOCK = pd.date_range("2024-03-31 01:56", periods=10, freq="min", tz="Europe/Berlin")


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%dT%H:%M:%S%:z", "%Y-%m-%d %H:%M:%S%z", "%d.%m.%Y %H:%M:%S %z", None]
)
def test_times_keep_the_files_zone_through_a_change_of_the_clocks(spelling):
    stamps = [time.to_pydatetime().strftime(spelling) for time in CLOCK] if spelling else CLOCK
    recordings = read(pd.DataFrame({"time": stamps, "flow": np.sin(np.arange(10))})[::-1])
    windows = recordings.windows(4, step=2)
    assert recordings.interval == 60
    assert list(map(str, recordings.start_times(windows))) == list(map(str, CLOCK[:8:2]))
    assert list(map(str, recordings.step_times(windows)[1])) == list(map(str, CLOCK[2:6]))


@pytest.mark.parametrize(("zone", "shown"), [("Z", "+00:00"), ("-03:30", "-03:30"), ("", "")])
def test_a_time_is_shown_with_a_zone_only_if_it_has_one(zone, shown):
    log = pd.DataFrame({"time": [f"2024-03-14T08:00:0{i}{zone}" for i in range(5)], "flow": [3, 1, 4, 1, 5]})
    assert str(pd.Timestamp(read(log).times_at([0])[0])) == f"2024-03-14 08:00:00{shown}"
