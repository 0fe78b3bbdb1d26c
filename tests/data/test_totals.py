"""A row of totals is never an observation, and an observation is never lost for its label."""

import io

import numpy as np
import pandas as pd
import pytest
from support import assert_mentions, refusal, simulated

import countfit as cf

WARDS = pd.DataFrame({"ward": list("abcdefghij"), "beds": range(11, 21), "y": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3]})
BY_SEX = pd.DataFrame({"ward": list("aabbcc"), "sex": ["men", "women"] * 3, "y": [3, 1, 4, 2, 5, 9]})
BOTH_SEXES = BY_SEX.groupby("ward", as_index=False).y.sum().assign(sex="Total")


def read(table, *rows, **overrides):
    return cf.read(io.BytesIO("\n".join([table.to_csv(index=False).rstrip(), *rows]).encode()), **overrides)


@pytest.mark.parametrize(
    "rows",
    [
        ["Total,155,39"],
        ["GRAND TOTAL:,,39"],
        ["All wards,155,39"],
        ["Razem,155,39"],
        [",,39"],
        ["Total,,41"],
        ["Total,155,39", "Average,15.5,3.9"],
    ],
)
def test_totals_at_the_end_are_left_out_and_reported(rows):
    table = read(WARDS, *rows)
    pd.testing.assert_frame_equal(table, WARDS, check_dtype=False)
    (note,) = table.attrs["countfit"]["notes"]
    assert_mentions(note["message"], "totals", "row 12")
    assert len(read(WARDS, *rows, totals="keep")) == 10 + len(rows)


def test_a_first_row_for_all_is_left_out():
    assert read(pd.DataFrame({"age": ["All ages", "0-4", "5-9"], "y": [10, 3, 7]})).y.tolist() == [3, 7]


def test_a_label_among_numbers_leaves_them_numbers():
    assert read(WARDS[["beds", "y"]], "Total,39").beds.tolist() == WARDS.beds.tolist()


def test_totals_go_whichever_columns_are_used_and_in_any_format(tmp_path):
    table = pd.concat([WARDS, pd.DataFrame([["Total", 155, 39]], columns=WARDS.columns)], ignore_index=True)
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_parquet(tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        assert cf.fit("y ~ 1", path, family="poisson").coef.iloc[0] == pytest.approx(np.log(3.9))


@pytest.mark.parametrize("parts", [[BY_SEX, BOTH_SEXES], [BOTH_SEXES, BY_SEX]])
def test_subtotals_beside_their_rows_are_left_out(parts):
    table = pd.concat(parts).sort_values("ward", kind="stable")[list(BY_SEX)]
    assert read(table).y.tolist() == BY_SEX.y.tolist()
    assert read(table, "Total,,24").y.tolist() == BY_SEX.y.tolist()


@pytest.mark.parametrize(
    ("table", "rows", "n_kept"), [(pd.concat([BY_SEX, BOTH_SEXES]), [], 6), (WARDS, ["Total,12,4"], 10)]
)
def test_totals_in_doubt_are_refused_until_the_user_decides(table, rows, n_kept):
    assert_mentions(refusal(read, table, *rows), "'Total'", "--totals")
    assert len(read(table, *rows, totals="drop")) == n_kept
    assert len(read(table, *rows, totals="keep")) == len(table) + len(rows)


@pytest.mark.parametrize("levels", [["Total", "Partial"], ["All", "Some", "None"], ["Total hip", "Knee"]])
def test_a_level_that_only_sounds_like_a_total_is_data(levels):
    for seed in range(20):
        data = simulated(60, seed)
        assert len(read(data.assign(g=np.resize(levels, 60), year=2020))) == 60


def test_a_last_row_that_is_a_sum_by_chance_is_data():
    assert len(read(pd.DataFrame({"x": [1, 2, 3], "y": [1, 4, 5]}))) == 3
