import pandas as pd
import pytest

from napari_demix import InputError
from napari_demix.io.covariates import load_covariates, rows_for
from napari_demix.io.spectra import read_spectra
from napari_demix.io.tables import read_table, write_table

CLEAN = "subject,group,age\n007,a,1.5\n008,b,\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffsubject;group;age\r\n007;a;1,5\r\n008;b;n/a\r\n",
        "Subject\tgroup\tage\n\n 007 \t a\t1.5\n008\tb\tNA\n\t\t\n",
        'My study,,\n,,\nsubject, group, age,\n007, "a", "1,5",\n008,b\n',
        ",participant_id,group,age\r0,007,a,1.5\r1,008,b,\r",
        "My study, wave 2\nsubject,group,age\n007,a,1.5\n008,b,\n",
        "Who,,Values\nsubject,group,age\n007,a,1.5\n008,b,\n",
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


def test_text_that_was_made_inert_reads_back_as_it_was(tmp_path):
    names = ["=SUM(1)", "+GFP", "-", "@x", "'=kept", "'plain", 'a "b", `c`', "<b>", "../é"]
    write_table(tmp_path / "a.csv", ["channel", *names], [[name, *range(9)] for name in names])
    spectra, _, channels = read_spectra(tmp_path / "a.csv")
    assert list(spectra) == list(channels) == names


@pytest.mark.parametrize(
    "cells",
    [
        ["1,250.25", "(0.5)", "2,000,000"],
        ["1.250,25", "0,5-", "2.000.000"],
        ["1'250.25", "−0.5", "2 000 000"],
        ["125025%", "-50 %", "2e8%"],
    ],
)
def test_numbers_as_spreadsheets_format_them(tmp_path, cells):
    (tmp_path / "a.tsv").write_text("a\tb\n" + "".join(f"x\t{cell}\n" for cell in cells), "utf-8")
    assert read_table(tmp_path / "a.tsv")["b"].tolist() == [1250.25, -0.5, 2e6]


@pytest.mark.parametrize(
    "text",
    [
        "Wavelength (nm),Emission A,B\n500,0.25,900\n550,0.75,1200.5\n",
        "Spectra;;\r\n\r\nEmission;Emission A;B\r\n500;0,25;900\r\n\r\n550;0,75;1.200,5\r\n",
        "Emission A\tnm\tB\tRemarks\r0.25\t500\t900\tchecked 2x\r0.75\t550\t1200.5\t\r",
    ],
)
def test_spectra_as_people_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    spectra, wavelengths, _ = read_spectra(tmp_path / "a.csv")
    assert {name: list(one) for name, one in spectra.items()} == {
        "Emission A": [0.25, 0.75],
        "B": [900, 1200.5],
    }
    assert wavelengths.tolist() == [500, 550]


def test_a_workbook_with_a_cover_sheet_and_an_error(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Exported": ["today"]}).to_excel(book, sheet_name="About", index=False)
        pd.DataFrame({"nm": [500, 550], "A": [1, "#DIV/0!"]}).to_excel(book, index=False)
    with pytest.raises(InputError, match="'A' has nothing in data row 2"):
        read_spectra(tmp_path / "a.xlsx")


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
