import io
import random
from contextlib import suppress
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import pozzolan as pz
from pozzolan.tables import open_table

TESTS = pl.DataFrame(
    {"mix": list("ABCD") * 10, "age": [3, 7, None, 90] * 10, "x": [0.5 * n for n in range(40)]}
)


def packed(frame):
    frame.write_parquet(file := io.BytesIO(), compression="uncompressed")
    return file.getvalue()


def test_a_page_that_claims_no_end_of_values_is_refused(tmp_path, capfd):
    # A page's header counts its values, and 40 is written as 0x50. polars would try to allocate -1 of them.
    (path := tmp_path / "t.parquet").write_bytes(packed(TESTS).replace(b"\x2c\x15\x50", b"\x2c\x15\x01"))
    with pytest.raises(pz.TableError, match="may be damaged"):
        pz.read_tests(path)
    assert capfd.readouterr().err == ""


def test_damage_anywhere_gives_a_table_or_one_error_and_prints_nothing(tmp_path, capfd):
    sound, path, chance, read = packed(TESTS), tmp_path / "t.parquet", random.Random(0), 0
    for _ in range(60):
        at = chance.randrange(4, len(sound) - 12)
        path.write_bytes(sound[:at] + b"\xff\xff\xff\x7f" + sound[at + 4 :])
        with suppress(pz.TableError):
            assert len(pz.read_tests(path)) == 40
            read += 1
    assert read < 60 and capfd.readouterr().err == ""


def test_a_changed_number_is_noticed_where_the_file_has_checksums(tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(TESTS.to_arrow(), path, compression="none", write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"\0\0\0\xe0\x3f", b"\0\0\0\xe1\x3f"))
    with pytest.raises(pz.TableError, match="checksum"):
        pz.read_tests(path)


def test_a_date_outside_the_calendar_is_refused(tmp_path):
    (path := tmp_path / "t.parquet").write_bytes(
        packed(TESTS.with_columns(day=pl.lit(2**31 - 1).cast(pl.Date)))
    )
    with pytest.raises(pz.TableError, match="calendar"):
        pz.read_tests(path)


@pytest.mark.skipif(not hasattr(pl, "Extension"), reason="this polars has no extension types")
def test_a_column_of_another_library_s_type_reads_as_text(tmp_path):
    pd.DataFrame({"month": pd.period_range("2020", periods=2, freq="M")}).to_parquet(tmp_path / "t.parquet")
    with open_table(tmp_path / "t.parquet") as table:
        assert table.columns[0].text(table.whole()).count() == 2


@pytest.mark.parametrize(("largest", "cause"), [(0.4, "never exceeds 1"), (140, "above 100")])
def test_a_dose_is_judged_by_all_row_groups(read, tmp_path, largest, cause):
    pl.DataFrame({"fly_ash": [0.0] * 9 + [largest]}).write_parquet(
        path := tmp_path / "t.parquet", row_group_size=3
    )
    with pytest.raises(pz.TableError, match=cause):
        read(path, "fly_ash")


def test_moments_with_a_time_zone_give_an_age(read, tmp_path):
    moments = {"cast": [datetime(2024, 3, 1, tzinfo=UTC)], "tested": [datetime(2024, 3, 8, 12, tzinfo=UTC)]}
    pl.DataFrame(moments).write_parquet(path := tmp_path / "t.parquet")
    assert read(path, "age").age == [7.5]
