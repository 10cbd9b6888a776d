import csv
import shutil

import pytest

from airpose import Result
from airpose.conversions import to_rows
from airpose.tables import csv_writer
from conftest import SAMPLE, airpose


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_row_holds_one_aircraft_and_has_the_same_columns_whatever_is_null(estimator):
    plain, oriented = estimator.predict(SAMPLE), estimator.predict(SAMPLE, hfov_deg=40, camera_heading_deg=90)
    rows = to_rows({"plain": plain, "oriented": oriented})
    assert [row["file"] for row in rows] == ["plain"] * 3 + ["oriented"] * 3
    assert len({tuple(row) for row in rows}) == 1
    assert not any(isinstance(value, dict | list | tuple) for row in rows for value in row.values())
    own = oriented.aircraft[1]
    wanted = {"score": own.score, "yaw_deg": own.attitude.yaw_deg, "world_heading_deg": own.world_attitude.heading_deg}
    assert (wanted | {"nose_x": own.keypoints["nose"].x, "box_x1": own.box.x1}).items() <= rows[4].items()
    assert to_rows(plain) == to_rows([plain])
    assert rows[0]["world_heading_deg"] is None


def test_names_stay_text_in_a_spreadsheet_and_numbers_stay_numbers(tmp_path, estimator):
    names = ["=1+1.jpg", "@x.jpg", "4e1803", 'a,"b".jpg']
    for name in names:
        shutil.copy(SAMPLE, tmp_path / name)
    airpose("predict", *names, "--csv", "out/rows.csv", cwd=tmp_path)
    rows = read(tmp_path / "out/rows.csv")
    assert [row["file"] for row in rows[::3]] == ["'=1+1.jpg", "'@x.jpg", "'4e1803", 'a,"b".jpg']
    yaws = [aircraft.attitude.yaw_deg for aircraft in estimator.predict(SAMPLE).aircraft]
    assert [float(row["yaw_deg"]) for row in rows[:3]] == pytest.approx(yaws, abs=0.05)


def test_a_video_has_a_row_for_each_frame_of_each_track(tmp_path, flight_video):
    airpose("track", flight_video, "--csv", tmp_path / "rows.csv")
    rows = read(tmp_path / "rows.csv")
    assert [int(row["frame"]) for row in rows[-50:]] == list(range(10, 60))
    assert {(row["track_id"], row["callsign"]) for row in rows} == {("1", "")}
    refused = airpose("track", flight_video, "--csv", tmp_path / "a", "--notices", tmp_path / "a", check=False)
    assert "two outputs" in refused.stderr


def test_an_interruption_keeps_the_rows_until_then_and_an_early_failure_keeps_the_old_file(tmp_path, estimator):
    with pytest.raises(KeyboardInterrupt), csv_writer(path := tmp_path / "rows.csv", Result) as write:
        write("a", estimator.predict(SAMPLE))
        raise KeyboardInterrupt
    with pytest.raises(OSError), csv_writer(path, Result):
        raise OSError
    assert len(read(path)) == 3
    with csv_writer(path, Result):
        pass
    assert "yaw_deg" in path.read_text().split(",")
