import pandas as pd
import pytest

from napari_demix import InputError
from napari_demix.io.covariates import load_covariates, rows_for
from napari_demix.io.tables import read_table, write_table

CLEAN = "subject,group,age\n007,a,1.5\n008,b,\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffsubject;group;age\r\n007;a;1,5\r\n008;b;n/a\r\n",
        "Subject\tgroup\tage\n\n 007 \t a\t1.5\n008\tb\tNA\n\t\t\n",
        'My study,,\n,,\nsubject, group, age,\n007, "a", "1,5",\n008,b\n',
        ",participant_id,group,age\r0,007,a,1.5\r1,008,b,\r",
        "sep=;\nsubject;group;age\n007;a;1.5\n008;b;\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "saved.csv").write_bytes(text.encode())
    clean = load_covariates(tmp_path / "clean.csv")
    assert (clean["subject"][0], clean["age"][0]) == ("007", 1.5)
    pd.testing.assert_frame_equal(load_covariates(tmp_path / "saved.csv"), clean)


def test_workbook(tmp_path):
    table = pd.DataFrame({"subject": ["007", "008"], "age": [1.5, 2.0]})
    table.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    pd.testing.assert_frame_equal(load_covariates(tmp_path / "a.xlsx"), table)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n1,\xe9\n", "not UTF-8"),
        (b"a,a\n1,2\n", "two columns named 'a'"),
        (b"a,b\n1,2,3\n", "Column 3 .* no header"),
        (b'a,b\n1,"1,234"\n', "decimals or thousands"),
        (b"a;b\n1,5;1.234\n", "decimals or thousands"),
        (b"a,b\n", "at least one row"),
    ],
)
def test_doubtful_tables_name_the_cause(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "a.csv")


def test_text_never_becomes_a_spreadsheet_formula(tmp_path):
    write_table(tmp_path / "a.csv", ["=SUM(1)", "b"], [["@x", -1.5]])
    assert (tmp_path / "a.csv").read_text() == "'=SUM(1),b\n'@x,-1.5\n"


def test_rows_are_joined_by_name_not_position():
    names = ["/d/b/rest.nii.gz", "/d/a/rest.nii.gz"]
    by_path = pd.DataFrame({"path": ["a/rest.nii", "b\\rest.nii"], "x": [1, 2]})
    assert rows_for(by_path, names, True)["x"].tolist() == [2, 1]
    names = ["sub-010_ses-1_run-7.nii", "sub-007_ses-2.nii", "sub-007_ses-1.nii"]
    by_subject = pd.DataFrame(
        {"subject": ["007", "007", "sub-010"], "visit": [1, 2, 1], "x": [1, 2, 3]}
    )
    assert rows_for(by_subject, names, True)["x"].tolist() == [3, 2, 1]
    with pytest.raises(InputError, match=r"No row .* sub-011"):
        rows_for(by_subject, [*names[1:], "sub-011.nii"], True)
    counted = pd.DataFrame({"subject": [0, 0, 1, 1, 2, 2], "x": range(6)})
    assert rows_for(counted, [f"scan_{k}.nii" for k in range(6)], True).equals(counted)
    assert rows_for(counted[::2], ["2.nii", "0.nii", "1.nii"], True)["x"].tolist() == [4, 0, 2]
    with pytest.raises(InputError, match="3 rows for 2 scans"):
        rows_for(by_subject, ["scan 1", "scan 2"], False)
